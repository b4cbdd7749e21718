/**
 * Two versions may have read one node through different histories: its tracked copy while dbt built it and its own
 * table once annals did, or the tables from before and after a `retire`. The node's data in the one version is then in
 * a history that the other's logic never read.
 */
import type { Database } from '../../database/database.js';
import { ident, join, type Sql, sql } from '../../database/sql.js';
import { isDataColumn, isInQuery } from '../../history/columns.js';
import { batchOf, knownAt } from '../../history/known-at.js';
import { withEarlierLabels } from '../../history/renamed-labels.js';
import { asReadBy, BAG_KEY, isTracked } from '../../history/tracked.js';
import { type History, listHistoryTables, loadHistory, type Shape } from '../../ledger/batches.js';
import type { Lineage } from '../../ledger/report-lineages.js';
import { snapshotsReadBy } from '../lineage.js';

/** The history and the batch in which the data's version read a node. */
export interface Replacement {
  readonly history: History;
  readonly batch: number;
}

/** By the id of the table that the logic read. */
export async function findReplacements(
  database: Database,
  scopeId: string,
  logic: Lineage,
  data: Lineage,
): Promise<Map<string, Replacement>> {
  const ofData = snapshotsReadBy(data);
  const replaced = [...snapshotsReadBy(logic).values()].flatMap(({ table, node }) => {
    const other = ofData.has(table) ? undefined : [...ofData.values()].find((step) => step.node === node);
    return other ? { table, other } : [];
  });
  const records = replaced.length > 0 ? await listHistoryTables(database, scopeId) : [];
  const replacements = new Map<string, Replacement>();
  for (const { table, other } of replaced) {
    const record = records.find(({ id }) => id === other.table);
    if (!record) continue;
    const history = await withEarlierLabels(database, await loadHistory(database, record));
    replacements.set(table, { history, batch: other.batch });
  }
  return replacements;
}

/** The replacement's rows, in the columns of `shape` that it has. Logic that names another fails, and is not replayed. */
export function replacementRows({ history, batch }: Replacement, shape: Shape, timezone: string): Sql {
  const available = namesGivenToLogic(batchOf(history, batch));
  const columns = namesGivenToLogic(shape).filter((name) => available.includes(name));
  const versions = knownAt(history, batch, { shapeOf: batch, ownColumns: true });
  const rows = asReadBy(history, versions, { logic: batch, data: batch }, timezone);
  return sql`select ${join(columns.map((name) => ident(name)))} from (${rows}) as replacement`;
}

function namesGivenToLogic(shape: Shape): string[] {
  return shape.columns
    .filter((column) => (isDataColumn(column) ? isInQuery(column) && column.name !== BAG_KEY : !isTracked(shape)))
    .map(({ name }) => name);
}
