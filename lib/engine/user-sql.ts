import { splitStatements } from '../database/split-statements.js';
import { raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { RenderedHook, RenderedSql } from '../project/rendering.js';

/** One statement of the user's, which knows where in the project each of its characters came from. */
export type UserStatement = RenderedSql;

/** The node's query, as a temporary view that every step of its plan reads. */
export const QUERY: Sql = raw('pg_temp.annals_query');

const COMMENTS = String.raw`(?:\s|--[^\n]*\n|/\*[\s\S]*?\*/)*`;
const TRANSACTION_CONTROL = new RegExp(`^${COMMENTS}(begin|start\\s+transaction|commit|end)\\b`, 'i');
const NEEDS_NO_TRANSACTION = new RegExp(
  `^${COMMENTS}(vacuum\\b|(create\\s+(unique\\s+)?index|drop\\s+index|reindex\\b[^;]*?)\\s+concurrently\\b)`,
  'i',
);

export function statementsOf(rendered: RenderedSql): UserStatement[] {
  return splitStatements(rendered.sql).map(({ text, offset }) => ({
    sql: text,
    locate: (within) => rendered.locate(offset + within),
  }));
}

/** The one query that a model, snapshot or test consists of. */
export function onlyQuery(rendered: RenderedSql): UserStatement {
  const [query, another] = statementsOf(rendered);
  if (!query) {
    throw new AnnalsError('empty_query', 'This renders to no SQL. Write a select statement.', {
      location: rendered.locate(0),
    });
  }
  if (another) {
    throw new AnnalsError('several_statements', 'A node is one select statement. Move this one into a hook.', {
      location: another.locate(0),
    });
  }
  return query;
}

export function defineQuery(query: UserStatement): Sql {
  return sql`create temp view annals_query as\n${raw(query.sql)}`;
}

/** Whether a hook must run outside the node's transaction, and so outside its all-or-nothing promise. */
export function runsOutsideTransaction(hook: RenderedHook): boolean {
  const cannotShareTransaction = ({ sql: text }: UserStatement): boolean =>
    TRANSACTION_CONTROL.test(text) || needsNoTransaction(text);
  return !hook.transaction || statementsOf(hook).some(cannotShareTransaction);
}

export function isTransactionControl(statement: string): boolean {
  return TRANSACTION_CONTROL.test(statement);
}

export function needsNoTransaction(statement: string): boolean {
  return NEEDS_NO_TRANSACTION.test(statement);
}
