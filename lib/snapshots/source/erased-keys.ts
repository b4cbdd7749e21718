import { quoteIdent, type Sql, sql } from '../../database/sql.js';
import { canRecognise, hasErasedKey, type RowForm } from '../../engine/erased-keys.js';
import { AnnalsError } from '../../errors.js';
import { isInQuery } from '../../history/columns.js';
import { type HistoryTable, openedBy } from '../../history/history-table.js';
import { type ErasedKeys, rememberKeys } from '../../ledger/erased-keys.js';
import { named, run, type Step, warn, warnIf } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { recordedRulesSchema } from '../definition.js';
import { keyName } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';
import { earlierTerm } from '../terms.js';

/** Keeps keys that were erased from being captured again, and out of every message. */
export function dropErasedKeys(snapshot: SnapshotRun, changes: Sql = CHANGES): Step[] {
  if (snapshot.erasures.length === 0) return [];
  const isErased = isErasedChange(snapshot);
  // Models read an erased row from the input, so a tracked row that has become one must end.
  const end = sql`
    update ${changes} set annals_change = 'gone', annals_at = null, annals_copies = null
    where annals_change not in ('new', 'revived') and ${isErased}`;
  return named(
    'leave out the keys that were erased',
    snapshot.node.tracks === undefined ? [] : run(end),
    run(sql`delete from ${changes} where ${isErased}`),
  );
}

/**
 * For a run that changes the key: the erased rows are remembered by the new one too, so that they stay out when the old
 * one's columns leave the query. It comes before they are dropped.
 */
export function carryErasedKeysOver(snapshot: SnapshotRun): Step[] {
  const { node, table, key, claim, operations, erasures, timezone } = snapshot;
  const changesKey = operations.some((one) => one.op === 'configure' && one.setting === 'key');
  if (erasures.length === 0 || (claim.last && !changesKey)) return [];
  const unknown = unknownErasures(snapshot);
  const rows = sql`${CHANGES} where ${isErasedChange(snapshot)}`;
  const everywhere = erasures.every((erased) => erased.everywhere);
  const parts = key.map(({ comparable }) => comparable);
  const leftOut = sql`
    select format(${'Rows of %s that have a key which was erased under another unique_key are left out: %s.'}, ${node.name}, count(*))
    from ${rows}
    having count(*) > 0`;
  return named(
    'remember the erased keys by the new key',
    run(rememberKeys(table.identity.id, parts, rows, { timezone, everywhere })),
    snapshot.rules.keyChanged ? warnIf('erased_keys_left_out', leftOut) : [],
    unknown ? warn('erased_keys_unknown', `${unknown} If the source still has them, they must be erased again.`) : [],
  );
}

/** Takes erased keys out of what dbt wrote, before that becomes history. */
export function dropErasedRows(table: HistoryTable, erasures: readonly ErasedKeys[], timezone: string): Step[] {
  if (erasures.length === 0) return [];
  const queryTypes = recordedRulesSchema.safeParse(table.shape.config).data?.queryTypes;
  const columns = table.dataColumns.map((column) => ({ ...column, queryType: queryTypes?.[column.id] ?? column.type }));
  const rows = sql`${table.name}
    where ${table.isUnadopted} and ${openedBy} is null and ${hasErasedKey(erasures, { columns, timezone })}`;
  const message = `Rows of erased keys were written to ${table.identity.name} outside annals, and are deleted again: `;
  return named(
    'delete the rows of erased keys that were written outside annals',
    warnIf('erased_rows_deleted', sql`select ${message} || count(*) || '.' from ${rows} having count(*) > 0`),
    run(sql`delete from ${rows}`),
  );
}

function isErasedChange(snapshot: SnapshotRun): Sql {
  const row = rowForm(snapshot);
  const erasures = snapshot.erasures.map((erased) =>
    canRecognise(erased, row) ? erased : asRenamed(erased, snapshot),
  );
  return sql`annals_change <> 'gone' and ${hasErasedKey(erasures, row)}`;
}

function rowForm({ queryColumns, timezone, node }: SnapshotRun): RowForm {
  return { columns: queryColumns, timezone, renamed: node.snapshot.renamed };
}

/**
 * Nobody declares a rename in a tracked input, so a new key that takes the place of one that has gone is taken for it.
 * A row that is left out in error is read from the input.
 */
function asRenamed(erased: ErasedKeys, { node, key, claim }: SnapshotRun): ErasedKeys {
  const wasKey = erased.matched === null && erased.key.join() === claim.last?.key.join();
  if (node.tracks === undefined || !wasKey || key.length !== erased.key.length) return erased;
  const columns = erased.columns.map((column) => {
    const part = erased.key.indexOf(quoteIdent(column.name));
    return { ...column, id: key[part]?.columns[0]?.id ?? column.id };
  });
  return { ...erased, columns };
}

/** Says so if this run is the first that cannot recognise some erased keys. Where the user can help that, it refuses. */
function unknownErasures(snapshot: SnapshotRun): string | undefined {
  const { node, claim, erasures, queryColumns, described, key } = snapshot;
  const { last } = claim;
  const row = rowForm(snapshot);
  if (last?.key.every((text) => earlierTerm(text, last.columns, queryColumns, described))) return undefined;
  const couldRecognise = (erased: ErasedKeys): boolean =>
    !last || canRecognise(erased, { ...row, columns: last.columns.filter(isInQuery) });
  const lost = erasures.find((erased) => couldRecognise(erased) && !canRecognise(asRenamed(erased, snapshot), row));
  if (!lost) return undefined;
  const names = lost.columns.map(({ name }) => name).join(', ');
  const unknown = `Keys that were erased from ${node.name} are recognised by ${names}, which its query no longer returns.`;
  if (!last || node.tracks !== undefined) return unknown;
  throw new AnnalsError(
    'erased_keys_unknown',
    `${unknown} They would be captured again. Run once with ${names} in the query and ${keyName(key)} as the unique_key. ` +
      `If the source has lost ${names}, select null in its place for that run, and erase the keys again.`,
    { location: { file: node.path } },
  );
}
