import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { CHANGES } from '../../archive/layout.js';
import { type Database, SqlError } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { describeRelation, json, sql } from '../../database/sql.js';
import { CLOSED_BY, type History, isOwnColumn, OPENED_BY } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { readJson } from '../../ledger/json-queries.js';
import { counted } from '../../text/counted.js';
import { identitySchema, type LedgerRecord, recordSchema } from './entries.js';
import { type Era, erasOf, hashesOfEra, strayRows } from './stored-rows.js';
import type { TableChain } from './survey.js';
import { addHash, Tally } from './tally.js';
import type { ArchivedRows, Inspection } from './verify-files.js';
import { rowsExpected } from './write-rows.js';

const settings = { ...CANONICAL_SETTINGS, jit: 'off' };
const DATA_ERROR = /^2[23]/;
const ADOPTED_LATER = 'If dbt did that, the next run records it.';

export interface Comparison extends Inspection {
  readonly database: Database;
}

/** Compares a table, its superseded rows and its batches in the ledger with its chain. */
export async function verifyTable(
  comparison: Comparison,
  history: History,
  chain: TableChain | undefined,
  archived: ArchivedRows | undefined,
): Promise<void> {
  if (!(await verifyBatches(comparison, history, chain)) || !(await verifyColumns(comparison, history))) return;
  const { findings } = comparison;
  const stored = new Tally();
  const unreadable = new Set<number>();
  const lostTypes = await lostTypesOf(comparison.database, history);
  for (const era of erasOf(history)) await addEra(comparison, history, era, { stored, unreadable, lostTypes });

  for (const batch of history.batches) {
    const place = { table: history.name, batch: batch.number };
    const isOwed = batch.number > (chain?.length ?? 0);
    if (unreadable.has(batch.number)) {
      findings.problem(
        'rows_changed',
        place,
        'a row was edited: a value does not fit the type that its column had then.',
      );
      continue;
    }
    if (!isOwed && !archived?.readable.has(batch.number)) continue;
    for (const change of CHANGES) {
      const found = stored.of(batch.number, change);
      const expected = isOwed ? undefined : archived?.tally.of(batch.number, change);
      const rows = expected?.rows ?? rowsExpected(batch, change);
      if (found.rows !== rows) {
        const verdict = `${counted(Math.abs(found.rows - rows), 'row was', 'rows were')} ${found.rows < rows ? 'removed' : 'added'}`;
        findings.problem(
          'rows_changed',
          place,
          `${verdict}: it ${change} ${rows}, and the database has ${found.rows}.`,
        );
      } else if (expected && expected.sum !== found.sum) {
        findings.problem('rows_changed', place, `a row that it ${change} was edited, and differs from the archive.`);
      }
    }
  }
  await verifyNoStrays(comparison, history);
}

/** False if the ledger's own list of batches is too broken to find rows by. */
async function verifyBatches(
  { database, findings }: Comparison,
  history: History,
  chain: TableChain | undefined,
): Promise<boolean> {
  const table = history.name;
  const gap = history.batches.findIndex(({ number }, index) => number !== index + 1);
  if (gap >= 0) {
    findings.problem('ledger_changed', { table, batch: gap + 1 }, 'it was removed from annals.batches.');
    return false;
  }
  const query = sql`
    select annals.batch_records(table_id, number) from annals.batches where table_id = ${history.id}::uuid order by number`;
  const records = await readJson(database, query, z.array(recordSchema));
  let isSound = true;

  for (const { entry } of chain?.entries ?? []) {
    const place = { table, batch: entry.number };
    const batch = history.batches[entry.number - 1];
    if (!batch) {
      findings.problem('ledger_behind', place, 'the archive has it, and the database does not. Run: annals restore');
      break;
    }
    if (!isDeepStrictEqual(batch, entry.batch)) {
      findings.problem('ledger_changed', place, 'its row in annals.batches differs from the archive.');
      isSound = false;
    }
    for (const source of differingSources(records[entry.number - 1] ?? [], entry.records)) {
      findings.problem('ledger_changed', place, `its rows in annals.${source} differ from the archive.`);
    }
    if (batch.number === history.last.number && !isDeepStrictEqual(identitySchema.parse(history), entry.table)) {
      findings.problem('ledger_changed', place, 'its row in annals.tables differs from the archive.');
    }
  }
  return isSound;
}

function differingSources(stored: readonly LedgerRecord[], archived: readonly LedgerRecord[]): string[] {
  const rowsOf = (records: readonly LedgerRecord[], source: string): string =>
    records
      .flatMap((record) => (record.source === source ? spell(record.content) : []))
      .sort()
      .join();
  const sources = new Set([...stored, ...archived].map(({ source }) => source));
  return [...sources].filter((source) => rowsOf(stored, source) !== rowsOf(archived, source));
}

/** A row of the ledger as text to compare. A column that a later release added is NULL in older rows. */
export function spell(content: LedgerRecord['content']): string {
  return JSON.stringify(Object.entries(content).filter(([, value]) => value !== null));
}

async function verifyColumns(
  { database, findings }: Comparison,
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
  const own = (kind === 'snapshot' ? [OPENED_BY, CLOSED_BY] : [OPENED_BY]).map((one) => ({
    name: one,
    type: 'integer',
  }));
  const changed = [...last.columns, ...own].filter(
    (column) => !target.columns.some((found) => found.name === column.name && found.type === column.type),
  );
  for (const column of changed) {
    findings.problem('columns_changed', place, `the table no longer has the column ${column.name} (${column.type}).`);
  }
  for (const column of target.columns) {
    if (isOwnColumn(column) || last.columns.some((known) => known.name === column.name)) continue;
    findings.warning('columns_changed', place, `the column ${column.name} was added outside annals. ${ADOPTED_LATER}`);
  }
  return changed.length === 0;
}

async function lostTypesOf(database: Database, { batches }: History): Promise<string[]> {
  const types = batches.flatMap(({ operations }) => operations.flatMap((one) => (one.op === 'retype' ? one.from : [])));
  if (types.length === 0) return [];
  const lost = sql`select value from jsonb_array_elements_text(${json(types)}) where annals.type_oid(value) is null`;
  return (await database.query(lost)).flatMap(([type]) => type ?? []);
}

/** A value that cannot be narrowed fails the whole query, so the era is halved until its batch is found. */
async function addEra(
  comparison: Comparison,
  history: History,
  { first, last }: Era,
  into: { stored: Tally; unreadable: Set<number>; lostTypes: readonly string[] },
): Promise<void> {
  const { database, salt, signal } = comparison;
  try {
    const query = hashesOfEra(history, { first, last }, salt, into.lostTypes);
    for await (const { rows } of database.read(query.text, { settings })) {
      signal?.throwIfAborted();
      for (const [batch, change, hash] of rows) addHash(into.stored.of(batch ?? '', change ?? ''), hash ?? '0');
    }
  } catch (error) {
    if (!isDataError(error)) throw error;
    into.stored.forget(first, last);
    if (first === last) return void into.unreadable.add(first);
    const middle = Math.floor((first + last) / 2);
    await addEra(comparison, history, { first, last: middle }, into);
    await addEra(comparison, history, { first: middle + 1, last }, into);
  }
}

async function verifyNoStrays({ database, findings }: Comparison, history: History): Promise<void> {
  const table = history.name;
  const { rows } = await database.execute([strayRows(history).text], { settings, readOnly: true });
  for (const [fault, openedBy, count] of rows) {
    const some = counted(Number(count), 'row was', 'rows were');
    const place = { table, batch: openedBy === null ? history.last.number : Number(openedBy) };
    if (fault === 'added')
      findings.problem('rows_added', place, `${some} added after it, outside annals. ${ADOPTED_LATER}`);
    else if (fault === 'closed')
      findings.problem('rows_closed', place, `${some} closed or replaced outside annals. ${ADOPTED_LATER}`);
    else findings.problem('rows_changed', place, `${some} given the number of a batch that the ledger does not have.`);
  }
}

function isDataError(error: unknown): boolean {
  return error instanceof SqlError && DATA_ERROR.test(error.fields.sqlState ?? '');
}
