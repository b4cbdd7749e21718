import { join, raw, type Sql, sql } from '../../database/sql.js';
import {
  beginCaptureRead,
  CAPTURED_QUERY,
  changesInLog,
  keepCaptureRead,
  LOG_READ,
  LOGGED_QUERY,
  openLog,
  takeLog,
  wasNotReadSince,
} from '../../ledger/captures.js';
import { CUT_MOMENT } from '../../ledger/cuts.js';
import type { Description } from '../../ledger/describe.js';
import { expect, named, note, run, type Step, warn, warnIf, when } from '../../ledger/steps.js';
import { describeMethod, type Method } from '../compare/method.js';
import { keyColumns } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { keyedRows } from '../source/rows.js';
import { whyDenied } from './trigger.js';

/**
 * The query's rows that the log has, as `keyedRows` gives them. `annals_sign` is -1 for a row as it was before a write,
 * and +1 for the row after it. `annals_place` rises with each write. A whole read adds the source's rows, with the sign 0.
 */
export const LOGGED: Sql = raw('pg_temp.annals_logged');

/** Takes the transactions that the cut's moment sees, or else those that have committed by now. */
export function readLog(snapshot: SnapshotRun, query: Sql, method: Method): Step[] {
  const { capture, runId } = snapshot;
  if (!capture) return [];
  const { id, readCount, expressions } = capture;
  const rows = sql`
    select annals_place, annals_transaction, annals_sign, ${hasNullPart(snapshot)} as annals_has_null, keyed.*
    from ${LOGGED_QUERY} as logged
    cross join lateral (
      ${keyedRows(snapshot, { query: sql`(select logged.*) as logged_row` })}
    ) as keyed`;
  return [
    ...named(
      method.way === 'log'
        ? describeMethod(method)
        : 'read from the capture log, and copy the source at the same moment',
      expect(wasNotReadSince(id, readCount)),
      run(sql`create temp view annals_captured as\n${query}`),
      when(sql`${CUT_MOMENT} is null`, [beginCaptureRead(id, CAPTURED_QUERY, expressions)]),
      openLog(rows),
      takeLog(runId, id, method.way !== 'log'),
    ),
    ...named('say what the log has missed', warnOfGaps(snapshot)),
  ];
}

/** For the cut, which leaves the log where it is and only fixes the moment. */
export function beginLogRead({ capture }: SnapshotRun, query: Sql): Step[] {
  if (!capture) return [];
  return [
    run(sql`create temp view annals_captured as\n${query}`),
    beginCaptureRead(capture.id, CAPTURED_QUERY, capture.expressions),
    run(sql`drop view ${CAPTURED_QUERY}`),
  ];
}

export function hasNullPart({ rules }: SnapshotRun): Sql {
  return sql`num_nulls(${join(keyColumns(rules.key))}) > 0`;
}

function warnOfGaps({ node }: SnapshotRun): Step[] {
  const gap = `There is a gap in the capture of %s: %s. This run read the whole source, and dates what the log missed at its own time.`;
  const unreadable =
    'There is a gap in the capture of %s: %s left rows that do not fit the source or the query as they are now. ' +
    'Those states are not recorded, and this run read the whole source.';
  const transactions = sql`${LOG_READ.incomplete} || case ${LOG_READ.incomplete} when 1 then ' transaction' else ' transactions' end`;
  const later = `${node.name} read its source later than the run's other snapshots, because its log turned out not to be enough.`;
  return [
    warnIf(
      'capture_gap',
      sql`select format(${gap}, ${node.name}::text, ${LOG_READ.gap}) where ${LOG_READ.gap} is not null`,
    ),
    warnIf(
      'capture_gap',
      sql`select format(${unreadable}, ${node.name}::text, ${transactions}) where ${LOG_READ.incomplete} > 0`,
    ),
    ...when(LOG_READ.hasLeftCut, [warn('own_moment', later)]),
  ];
}

/** A run that changes the columns or the configuration may have compared by other rules than the next one will. */
export function keepLogRead({ capture, node, table, claim, keepsShape }: SnapshotRun): Step[] {
  if (!capture) return [];
  return named(
    'let the next run go on from this read',
    keepCaptureRead(capture.id, node.id, table.identity.id, keepsShape || !claim.exists),
    note('capture', sql`select ${LOG_READ.all} - '{hasLeftCut, keptIndexes}'::text[]`),
  );
}

/** What the run has to say of a trigger that is not as the configuration wants it. */
export function warnOfTrigger({ node, capture: log }: SnapshotRun, { capture }: Description): Step[] {
  if (!capture) return [];
  if (!node.snapshot.capture) {
    if (log || capture.id === null) return [];
    const changes = changesInLog(sql`${capture.id}::uuid`);
    const lost =
      'Capture of %s ends, and the %s changes in its log are not recorded, since its query or configuration cannot read them.';
    return named(
      'say what the log still has',
      warnIf('capture_gap', sql`select format(${lost}, ${node.name}::text, ${changes}) where ${changes} > 0`),
    );
  }
  if ('never' in capture || capture.isInstalled) return [];
  const message =
    capture.withoutRight.length > 0
      ? whyDenied(node, capture)
      : `A real run would put a trigger on ${capture.source.from}, to capture every change for ${node.name}.`;
  return named('say that the trigger is missing', warn('capture_trigger_missing', message));
}
