import type { Sql } from '../../../database/sql.js';
import type { Step } from '../../../ledger/steps.js';
import type { Respelling } from '../../compare/respelling.js';
import { dateVersions } from './dated-versions.js';
import { listEvents } from './events.js';
import { replayEvents } from './replay.js';
import type { Splice } from './splice.js';

/** The rows of an observation that is added. */
export interface AddedRows {
  /** They put the rows into the staged changes, and may read the dated versions. */
  readonly stage: readonly Step[];
  readonly columns: readonly Sql[];
  readonly respellings: readonly Respelling[];
}

/** Works out the versions that the touched keys have after the splice. The table is not changed yet. */
export function replaySplice(splice: Splice, added?: AddedRows): Step[] {
  const { stage = [], columns = [], respellings = [] } = added ?? {};
  return [...dateVersions(splice), ...stage, ...listEvents(splice, columns, respellings), ...replayEvents(splice)];
}
