import { raw, type Sql, sql } from '../database/sql.js';
import type { ErrorCode } from '../error-codes.js';
import type { Operation, Shape, TableIdentity } from './batches.js';

interface Counts {
  /** The batch's counters that the statement's row count is added to. `versions` makes a batch of no rows. */
  readonly batchCounts?: readonly ('opened' | 'closed' | 'superseded' | 'versions')[];
  /** The same for the node's result, where an amended row is no new version. */
  readonly entryCounts?: readonly ('opened' | 'closed')[];
}

/** A query of a message, or of the items that stand between `list.before` and `list.after`. */
interface Message {
  readonly sql: string;
  readonly list?: { readonly before: string; readonly after: string };
}

interface BatchRecord {
  readonly table: TableIdentity;
  readonly kind: string;
  readonly shape: Shape;
  readonly operations: readonly Operation[];
}

/**
 * What `annals.apply` executes, in order. A step with `when` is passed over unless that condition is true.
 * `name` says what the step is for, and `--dry-run` prints it.
 */
export type Step = { readonly name?: string; readonly when?: string } & (
  | ({ readonly do: 'run'; readonly sql: string } & Counts)
  | { readonly do: 'try'; readonly sql: string; readonly tolerate: readonly string[] }
  | { readonly do: 'optional'; readonly steps: readonly Step[]; readonly skipsLocked: boolean }
  | { readonly do: 'repeat'; readonly sql: string }
  | { readonly do: 'expect'; readonly sql: string; readonly found?: string }
  | ({ readonly do: 'assert'; readonly code: ErrorCode } & Message)
  | ({ readonly do: 'warn'; readonly code: string } & Message)
  | { readonly do: 'verdict'; readonly code: ErrorCode; readonly sql: string }
  | { readonly do: 'note'; readonly key: string; readonly sql: string }
  | { readonly do: 'count'; readonly counts: { readonly opened: number; readonly closed: number } }
  | ({ readonly do: 'batch'; readonly evenIfEmpty?: boolean } & BatchRecord)
);

export function run(statement: Sql, counts: Counts = {}): Step {
  return { do: 'run', sql: statement.text, ...counts };
}

/** Sets the node's counts, for work that was done in another database. */
export function counted(counts: { opened: number; closed: number }): Step {
  return { do: 'count', counts };
}

/** Runs a statement, and goes on if it fails with one of these SQLSTATEs, or classes of them. */
export function attempt(statement: Sql, tolerate: readonly string[]): Step {
  return { do: 'try', sql: statement.text, tolerate };
}

/** Does all of the steps, or none if one fails or refuses. A lock's time-out still stops the plan, unless `skipsLocked`. */
export function optional(steps: readonly Step[], skipsLocked: boolean): Step {
  return { do: 'optional', steps, skipsLocked };
}

/** Runs a statement until it changes no row. */
export function repeat(statement: Sql): Step {
  return { do: 'repeat', sql: statement.text };
}

/** Takes everything back and asks for a new plan unless the condition is true. The planner is given `found`, a jsonb. */
export function expect(condition: Sql, found?: Sql): Step {
  return { do: 'expect', sql: condition.text, ...(found && { found: found.text }) };
}

/** A message that lists the first of the texts that `items` selects as `item`. Without items there is no message. */
export interface Listing {
  readonly before: string;
  readonly items: Sql;
  readonly after: string;
}

/** Fails the node if there is a message. From a query, no row or NULL is none. */
export function refuseIf(code: ErrorCode, message: Sql | Listing): Step {
  return { do: 'assert', code, ...messageFields(message) };
}

export function warnIf(code: string, message: Sql | Listing): Step {
  return { do: 'warn', code, ...messageFields(message) };
}

function messageFields(message: Sql | Listing): Message {
  if (!('items' in message)) return { sql: message.text };
  const { before, items, after } = message;
  return { sql: items.text, list: { before, after } };
}

export function warn(code: string, message: string): Step {
  return warnIf(code, sql`select ${message}`);
}

/** Keeps the query's jsonb value in the entry's details. */
export function note(key: string, valueQuery: Sql): Step {
  return { do: 'note', key, sql: valueQuery.text };
}

/** Sets the entry's status, and its error if there is a message, from a query of both. Nothing is taken back. */
export function verdict(code: ErrorCode, statusAndMessageQuery: Sql): Step {
  return { do: 'verdict', code, sql: statusAndMessageQuery.text };
}

/** Records a batch of what was counted since the last one, unless that is nothing and it has no operations or `evenIfEmpty`. */
export function recordBatch({ table: { id, node, name, kind, relation }, ...batch }: BatchRecord): Step {
  return { do: 'batch', table: { id, node, name, kind, relation }, ...batch };
}

/** The condition is evaluated anew before each of the steps. */
export function when(condition: Sql, steps: readonly Step[]): Step[] {
  return steps.map((step) => ({
    ...step,
    when: step.when === undefined ? condition.text : sql`(${condition}) and (${raw(step.when)})`.text,
  }));
}

/** Gives a name, such as "close the changed versions", to those of the steps that have none. */
export function named(name: string, ...steps: readonly (Step | readonly Step[])[]): Step[] {
  return steps.flat().map((step) => (step.name === undefined ? { ...step, name } : step));
}
