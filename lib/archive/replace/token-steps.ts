/** The steps that give a place its tokens. They follow from the erasure's record, so a restore can take them again. */
import { join, qualified, sql } from '../../database/sql.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import { anyChanged, asText, newText, tokenCells, tokenSteps, uploadTokenStep } from '../../history/tokens.js';
import type { LedgerRecord } from '../../ledger/archive-records.js';
import type { History, TableIdentity } from '../../ledger/batches.js';
import {
  batchesOfSuperseded,
  deleteFromUpload,
  isAmongUploaded,
  messagesWithValues,
  replaceInContracts,
  replaceInRequests,
  replaceInSuperseded,
  replaceInTexts,
  replaceVersionIds,
} from '../../ledger/erased-contents.js';
import { pastAppendOnly, restoreDigests } from '../../ledger/erased-versions.js';
import { eraseMessages } from '../../ledger/erasures.js';
import { allowUpdates } from '../../ledger/publications.js';
import { named, optional, run, type Step } from '../../ledger/steps.js';
import { supersededCell } from '../../ledger/superseded.js';
import { noteChanged, placeOf, type TokenErasure, tokenErasuresIn } from '../../ledger/token-erasures.js';
import type { TokenRule } from '../../ledger/tokens.js';
import { withNewDigests } from '../../reports/erased-versions.js';

/** The `place` of the record for stored SQL, contracts, the runs' requests and messages. */
export const LEDGER_PLACE = 'ledger';

const CHANGED_BATCHES = sql`select number from pg_temp.annals_changed_batches`;

/** For a history table and its superseded rows. `rules` are those of all its erasures, as its runs will apply them. */
export function historyTokenSteps(history: History, rules: readonly TokenRule[]): Step[] {
  const table = HistoryTable.of(history);
  const erased = { tableId: history.id, rules };
  const { columns } = table.shape;
  const cells = tokenCells(erased, columns);
  const superseded = tokenCells(erased, columns.map(asText), supersededCell);
  const writers = history.kind === 'snapshot' ? [openedBy, closedBy] : [openedBy];
  const findBatches = sql`
    create temp table annals_changed_batches as
    select unnest(array[${join(writers)}]) as number from ${table.name} where ${anyChanged(cells)}
    union
    ${batchesOfSuperseded(history.id, anyChanged(superseded))}`;
  const isOfChanged = sql`(${openedBy} is null or ${openedBy} in (${CHANGED_BATCHES}))`;
  const update = tokenSteps(table.name, cells, isOfChanged);
  const texts = superseded.map(
    (cell) => [cell.column.id, newText(cell, sql`cells->>${String(cell.column.id)}`)] as const,
  );
  return named(
    `replace the values in ${history.name}`,
    run(findBatches),
    run(noteChanged(history.id, 'batches', sql`${CHANGED_BATCHES} where number is not null order by number`)),
    allowUpdates(history.relation),
    history.kind === 'report' ? withNewDigests(history, CHANGED_BATCHES, pastAppendOnly(table.name, update)) : update,
    run(replaceInSuperseded(history.id, texts, anyChanged(superseded))),
    replaceVersionIds(erased).map((statement) => run(statement)),
    run(sql`drop table pg_temp.annals_changed_batches`),
  );
}

/** For the ledger's texts, a seed's rows, or a table that is no history. */
export function otherTokenSteps(erasure: TokenErasure): Step[] {
  const { texts = [], contracts = [], runs = [], upload, deleted, relation, columns = [] } = erasure.changed;
  const erased = { ...placeOf(erasure), rules: erasure.rules };
  if (relation) return [...allowUpdates(relation), ...tokenSteps(qualified(relation), tokenCells(erased, columns))];
  if (upload === undefined) {
    const statements = [
      replaceInTexts(erased, texts),
      replaceInContracts(erased, contracts),
      replaceInRequests(erased, runs),
    ];
    return statements.map((statement) => run(statement));
  }
  if (deleted) return [run(deleteFromUpload(upload, isAmongUploaded(erasure.salt, deleted)))];
  const uploaded = columns.map((column) => ({ ...column, position: column.id }));
  return [uploadTokenStep(erased, upload, uploaded)];
}

/**
 * For a restore, once a batch's records are back: each group shares a transaction. The history's rows come from files
 * that have the tokens, but the rest of the database may be from a backup that is older than the erasure.
 */
export function restoreTokenSteps(scopeId: string, table: TableIdentity, records: readonly LedgerRecord[]): Step[][] {
  return tokenErasuresIn(records).map((erasure) => {
    const place = placeOf(erasure);
    if (erasure.place === '') return [...restoreDigests(erasure), ...replaceVersionIds(place).map((one) => run(one))];
    // The table may be gone, or have other columns by now.
    if (erasure.changed.relation) return [optional(otherTokenSteps(erasure), false)];
    if (erasure.place !== LEDGER_PLACE) return otherTokenSteps(erasure);
    return [...otherTokenSteps(erasure), run(eraseMessages(scopeId, table.node, messagesWithValues(scopeId, place)))];
  });
}
