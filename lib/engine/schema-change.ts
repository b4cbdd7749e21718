import { z } from 'zod';
import { json, sql } from '../database/sql.js';
import type { HistoryColumn, Operation } from '../ledger/batches.js';
import { named, note, type Step, warn } from '../ledger/steps.js';

const namesSchema = z.array(z.string()).catch([]);

/** Tells of changes to a history table's columns, as a warning and as a `schema_changed` event. */
export function announceSchemaChange(
  node: string,
  columns: readonly HistoryColumn[],
  operations: readonly Operation[],
): Step[] {
  const changes = operations.flatMap((operation) => describeChange(operation, columns));
  if (changes.length === 0) return [];
  return named(
    'announce the changed columns',
    warn('schema_changed', `The columns of ${node} changed: ${changes.join('; ')}.`),
    note('events', sql`select ${json([{ type: 'schema_changed', node, changes: changes.slice(0, 50) }])}`),
  );
}

function describeChange(operation: Operation, columns: readonly HistoryColumn[]): string[] {
  if (operation.op === 'add') return [`${operation.name} was added`];
  if (operation.op === 'rename') return [`${operation.from} was renamed to ${operation.to}`];
  if (operation.op === 'retype') {
    const name = columns.find(({ id }) => id === operation.column)?.name;
    return [`${name} was widened from ${operation.from} to ${operation.to}`];
  }
  if (operation.op !== 'configure' || operation.setting !== 'columnsNotInQuery') return [];
  const before = namesSchema.parse(operation.from);
  return namesSchema
    .parse(operation.to)
    .filter((name) => !before.includes(name))
    .map((name) => `${name} left the query, and is kept with NULL in new rows`);
}
