/**
 * The last stage: turns the staged changes into versions. `later-versions` writes the usual ones in one statement, and
 * `versions` all others. `late-rows` puts a log's rows between them, `amendments` changes current rows in place,
 * `first-load` makes a new table without comparing, `adoption` takes over what dbt wrote, and `indexes` keeps all this
 * quick.
 */
import type { Step } from '../../ledger/steps.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { amendRows } from './amendments.js';
import { writeLaterVersions } from './later-versions.js';
import { skipRepeatedRows } from './repeated-rows.js';
import { trackUnreadRows } from './unread-rows.js';
import { writeVersions } from './versions.js';

export function writeSteps(snapshot: SnapshotRun): Step[] {
  return [
    ...skipRepeatedRows(snapshot),
    ...trackUnreadRows(snapshot),
    ...amendRows(snapshot),
    ...writeLaterVersions(snapshot),
    ...writeVersions(snapshot),
  ];
}
