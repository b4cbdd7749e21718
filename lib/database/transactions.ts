import { z } from 'zod';
import { type CallerStatement, isPlainQuery, singleStatementOf, statementsOf } from './caller-statements.js';
import {
  type Column,
  type Database,
  type OpenTransaction,
  type Row,
  type Settings,
  SqlError,
  type Table,
} from './database.js';
import { join, json, type Sql, sql } from './sql.js';

/** A result's column as the wire protocol has it, where a domain shows as its base type. */
export interface Field {
  readonly name: string;
  readonly typeId: number;
  readonly modifier: number;
}

interface OpenStatement {
  readonly fields: readonly Field[];
  /** Runs the statement to its end. Cells are as their types print them. */
  pages(): AsyncIterable<Row[]>;
}

/** What a driver supplies so that `execute` and `read` mean the same on all of them. */
export interface Transaction extends Pick<OpenTransaction, 'copyIn'> {
  /** It is part of a longer one, whose isolation it cannot change. */
  readonly isSavepoint?: boolean;
  /** annals' own SQL. */
  run(statement: Sql): Promise<Row[]>;
  /** From now on, each of the caller's statements is read-only, whatever an earlier one has set. */
  forbidWrites(forbidden?: boolean): void;
  perform(statement: CallerStatement): Promise<void>;
  /** A plain query does not run until its pages are read. */
  open(statement: CallerStatement, size: 'whole' | 'paged'): Promise<OpenStatement>;
  commit(): Promise<void>;
  /** Rolls back what is not committed. Never fails. */
  end(): Promise<void>;
}

type Respelling = (printed: string) => string;

/** Types that print differently from their cast to text: boolean, inet and character(n). */
const RESPELLINGS = new Map<number, Respelling>([
  [16, (printed) => (printed === 't' ? 'true' : 'false')],
  [869, (printed) => (printed.includes('/') ? printed : `${printed}/${printed.includes(':') ? 128 : 32}`)],
  [1042, withoutPadding],
]);

const typesSchema = z.array(z.tuple([z.string(), z.enum(['true', 'false'])]));

export function transactionalMethods(
  begin: () => Promise<Transaction>,
): Pick<Database, 'execute' | 'transact' | 'read'> {
  return {
    async execute(scripts, { settings, readOnly }) {
      const statements = statementsOf(scripts);
      if (statements.length === 0) return { columns: [], rows: [] };
      const transaction = await begin();
      try {
        await applySettings(transaction, settings);
        if (readOnly) transaction.forbidWrites();
        const result = await performAll(transaction, statements);
        if (!readOnly) await transaction.commit();
        return result;
      } finally {
        await transaction.end();
      }
    },

    async transact(work, { settings }) {
      const transaction = await begin();
      try {
        await applySettings(transaction, settings);
        const result = await work({
          query: (statement) => transaction.run(statement),
          execute: (script) => performAll(transaction, statementsOf([script])),
          copyIn: transaction.copyIn,
        });
        await transaction.commit();
        return result;
      } finally {
        await transaction.end();
      }
    },

    async *read(query, { settings, setup = [] }) {
      const preparations = statementsOf(setup);
      const statement = singleStatementOf(query);
      if (!statement) throw new SqlError('The query is empty.', { sqlState: '42601' });
      const transaction = await begin();
      try {
        if (!transaction.isSavepoint) await transaction.run(sql`set transaction isolation level repeatable read`);
        // Every row will be read, so the plan should not favour the first ones.
        await applySettings(transaction, { cursor_tuple_fraction: '1', ...settings });
        for (const preparation of preparations) await transaction.perform(preparation);
        transaction.forbidWrites();
        yield* resultOf(transaction, statement, 'paged');
      } finally {
        await transaction.end();
      }
    },
  };
}

export async function rolledBack<T>(
  begin: () => Promise<Transaction>,
  work: (transaction: Transaction) => Promise<T>,
): Promise<T> {
  const transaction = await begin();
  try {
    return await work(transaction);
  } finally {
    await transaction.end();
  }
}

/** Gives the result of the last statement. */
async function performAll(transaction: Transaction, statements: readonly CallerStatement[]): Promise<Table> {
  for (const statement of statements.slice(0, -1)) await transaction.perform(statement);
  const last = statements.at(-1);
  const pages: Table[] = [];
  if (last) for await (const page of resultOf(transaction, last, 'whole')) pages.push(page);
  return { columns: pages[0]?.columns ?? [], rows: pages.flatMap((page) => page.rows) };
}

export async function applySettings(transaction: Transaction, settings: Settings): Promise<void> {
  const calls = Object.entries(settings).map(([name, value]) => sql`set_config(${name}, ${value}, true)`);
  if (calls.length > 0) await transaction.run(sql`select ${join(calls)}`);
}

async function* resultOf(
  transaction: Transaction,
  statement: CallerStatement,
  size: 'whole' | 'paged',
): AsyncGenerator<Table> {
  let open = await transaction.open(statement, size);
  const { columns, hasOtherCast } = await describe(transaction, open.fields);
  if (hasOtherCast && isPlainQuery(statement)) open = await transaction.open(asText(statement, columns.length), size);

  const respellings = open.fields.map(({ typeId }) => RESPELLINGS.get(typeId));
  const respell = (row: Row): Row =>
    row.map((cell, index) => (cell === null ? null : (respellings[index]?.(cell) ?? cell)));
  let isEmpty = true;
  for await (const rows of open.pages()) {
    if (rows.length === 0) continue;
    isEmpty = false;
    yield { columns, rows: respellings.some(Boolean) ? rows.map(respell) : rows };
  }
  if (isEmpty) yield { columns, rows: [] };
}

/** `hasOtherCast`: some type, such as xml, has a cast to text that only the database can apply. */
async function describe(
  transaction: Transaction,
  fields: readonly Field[],
): Promise<{ columns: Column[]; hasOtherCast: boolean }> {
  if (fields.length === 0) return { columns: [], hasOtherCast: false };
  const types = typesSchema.parse(
    await transaction.run(sql`
      select format_type((field ->> 0)::oid, (field ->> 1)::integer),
             exists (
               select from pg_cast where castsource = (field ->> 0)::oid and casttarget = 'text'::regtype
                  and castsource <> 'varchar'::regtype
             )::text
        from jsonb_array_elements(${json(fields.map(({ typeId, modifier }) => [typeId, modifier]))})
             with ordinality as fields (field, place)
       order by place`),
  );
  return {
    columns: fields.map(({ name }, index) => ({ name, type: types[index]?.[0] ?? 'unknown' })),
    hasOtherCast: fields.some(({ typeId }, index) => types[index]?.[1] === 'true' && !RESPELLINGS.has(typeId)),
  };
}

function asText({ text }: CallerStatement, width: number): CallerStatement {
  const names = Array.from({ length: width }, (_, index) => `c${index}`);
  return { text: `select ${names.map((name) => `${name}::text`).join(', ')} from (${text}) as q (${names.join()})` };
}

function withoutPadding(printed: string): string {
  let end = printed.length;
  while (printed[end - 1] === ' ') end--;
  return printed.slice(0, end);
}
