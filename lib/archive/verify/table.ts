import { isDeepStrictEqual } from 'node:util';
import { ZodError } from 'zod';
import type { Database } from '../../database/database.js';
import { SqlError } from '../../database/database.js';
import { describeRelation, qualified, type Relation } from '../../database/sql.js';
import { counted } from '../../files/text/counted.js';
import { ownColumnsOf } from '../../history/operations.js';
import { isRetired } from '../../history/retired.js';
import {
  eachBatchWithRecords,
  identitySchema,
  type LedgerRecord,
  tableNames,
  tableWithId,
} from '../../ledger/archive-records.js';
import { archiveHeads } from '../../ledger/archive-state.js';
import { type History, isOwnColumn, type TableRecord } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import type { Scope } from '../../ledger/scopes.js';
import { recordText } from '../format/entries.js';
import { currentEntries, type TableChain } from './chains.js';
import type { DatabaseVerifyContext } from './context.js';
import type { ArchivedRows } from './files.js';
import { checkUnlessOvertaken, liveTable } from './overtaken.js';
import { verifyRows } from './rows.js';
import { ADOPTED_LATER, verifyNoUnaccountedRows } from './unaccounted.js';

/** Compares each of the ledger's tables with its chain. */
export async function verifyTables(
  context: DatabaseVerifyContext,
  scope: Scope,
  chains: readonly TableChain[],
  rows: ReadonlyMap<string, ArchivedRows>,
): Promise<void> {
  const { database, findings, progress } = context;
  const known = await progress.once('table names', async () => {
    const names = await tableNames(database, scope.id);
    for (const { name } of chains.filter(({ id, length }) => length > 0 && !names.some((one) => one.id === id))) {
      findings.problem(
        'ledger_behind',
        { table: name, batch: 1 },
        'the ledger does not know this table. Run: annals restore',
      );
    }
    return names;
  });
  await progress.each('tables', known, async ({ id, name }) => {
    const chain = chains.find((one) => one.id === id);
    try {
      const table = await tableWithId(database, id);
      if (await progress.once(`batches done ${id}`, () => verifyBatches(context, table, chain)))
        await verifyContent(context, id, chain, rows.get(id));
      await warnOfPendingBatches(context, table, chain);
    } catch (error) {
      if (!(error instanceof SqlError || error instanceof ZodError)) throw error;
      // PostgreSQL's message may hold a row's values.
      const reason = error instanceof SqlError ? `SQLSTATE ${error.fields.sqlState}` : 'its batches are malformed';
      findings.problem('table_unreadable', { table: name }, `its history cannot be read (${reason}).`);
    }
  });
}

async function verifyContent(
  context: DatabaseVerifyContext,
  id: string,
  chain: TableChain | undefined,
  rows: ArchivedRows | undefined,
): Promise<void> {
  const table = await liveTable(context, id);
  // This is no step: the table may have been altered or dropped during a hand-over.
  const { result: isReadable, findings } = await checkUnlessOvertaken(context, table, async (attempt, history) => {
    const isGone = isRetired(history) && !(await hasRows(context.database, history.relation));
    return !isGone && verifyColumns(attempt, history);
  });
  if (isReadable) {
    await context.progress.once(`rows done ${id}`, () => verifyRows(context, table, chain, rows));
    await verifyNoUnaccountedRows(context, table);
  }
  context.findings.addAll(findings);
}

async function warnOfPendingBatches(
  { database, findings }: DatabaseVerifyContext,
  { id, scopeId, name, last }: TableRecord,
  chain: TableChain | undefined,
): Promise<void> {
  if (last.number <= (chain?.length ?? 0)) return;
  // A run may have archived more since the chain was read.
  const head = (await archiveHeads(database, scopeId)).find(({ table }) => table === id);
  const archived = Math.max(chain?.length ?? 0, head?.number ?? 0);
  if (last.number <= archived) return;
  const text = `the archive still lacks ${counted(last.number - archived, 'batch', 'batches')} from here on.`;
  findings.warning('batches_owed', { table: name, batch: archived + 1 }, text);
}

/** A retired history's table may be dropped, or may have been lost before. */
async function hasRows(database: Database, relation: Relation): Promise<boolean> {
  if ((await describeRelationNow(database, relation)).kind === null) return false;
  const anyRow = `select 1 from ${qualified(relation).text} limit 1`;
  return (await database.execute([anyRow], { settings: {}, readOnly: true })).rows.length > 0;
}

/** False if the ledger's own list of batches is too broken to find rows by. */
async function verifyBatches(
  { database, scopeArchive, findings, signal, progress }: DatabaseVerifyContext,
  table: TableRecord,
  chain: TableChain | undefined,
): Promise<boolean> {
  const compared = progress.keep(`batches ${table.id}`, () => ({ next: 1, isIntact: true }));
  const entries =
    chain && currentEntries(scopeArchive, chain, chain.readable.between(compared.next))[Symbol.asyncIterator]();
  try {
    for await (const { batch, records } of eachBatchWithRecords(database, table, compared.next - 1)) {
      signal?.throwIfAborted();
      const changed = (text: string): void =>
        findings.problem('ledger_changed', { table: table.name, batch: compared.next }, text);
      if (batch.number !== compared.next) {
        changed('it was removed from annals.batches.');
        return false;
      }
      const next = chain?.readable.has(batch.number) ? await entries?.next() : undefined;
      if (next && !next.done) {
        const { entry } = next.value;
        if (!isDeepStrictEqual(batch, entry.batch)) {
          changed('its row in annals.batches differs from the archive.');
          compared.isIntact = false;
        }
        for (const source of differingSources(records, entry.records))
          changed(`its rows in annals.${source} differ from the archive.`);
        if (batch.number === table.last.number && !isDeepStrictEqual(identitySchema.parse(table), entry.table))
          changed('its row in annals.tables differs from the archive.');
      }
      compared.next++;
      progress.endStep();
    }
  } finally {
    await entries?.return?.();
  }
  const [lacking] = chain?.readable.between(compared.next) ?? [];
  if (lacking !== undefined) {
    const text = 'the archive has it, and the database does not. Run: annals restore';
    findings.problem('ledger_behind', { table: table.name, batch: lacking }, text);
  }
  return compared.isIntact;
}

function differingSources(stored: readonly LedgerRecord[], archived: readonly LedgerRecord[]): string[] {
  const rowsOf = (records: readonly LedgerRecord[], source: string): string =>
    records
      .flatMap((record) => (record.source === source ? recordText(record.content) : []))
      .sort()
      .join();
  const sources = new Set([...stored, ...archived].map(({ source }) => source));
  return [...sources].filter((source) => rowsOf(stored, source) !== rowsOf(archived, source));
}

async function verifyColumns(
  { database, findings }: DatabaseVerifyContext,
  { name, kind, relation, last }: History,
): Promise<boolean> {
  const place = { table: name, batch: last.number };
  const target = await describeRelationNow(database, relation);
  if (target.kind !== 'table') {
    findings.problem(
      'table_lost',
      place,
      `${describeRelation(relation)} is gone. Run: annals restore --select ${name}`,
    );
    return false;
  }
  const changed = [...last.columns, ...ownColumnsOf({ kind })].filter(
    (column) => !target.columns.some((found) => found.name === column.name && found.type === column.type),
  );
  for (const column of changed) {
    const found = target.columns.find((one) => one.name === column.name);
    const text = found
      ? `the column ${column.name} was changed from ${column.type} to ${found.type} outside annals. Its rows can be compared once the next run has recorded that.`
      : `the table no longer has the column ${column.name} (${column.type}).`;
    findings.problem('columns_changed', place, text);
  }
  for (const column of target.columns) {
    if (isOwnColumn(column) || last.columns.some((known) => known.name === column.name)) continue;
    findings.warning('columns_changed', place, `the column ${column.name} was added outside annals. ${ADOPTED_LATER}`);
  }
  return changed.length === 0;
}
