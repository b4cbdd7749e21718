import { z } from 'zod';
import { quoteIdent } from '../database/sql.js';
import { unicodeEscape } from '../files/text/unicode-escape.js';
import type { Input } from './entries.js';

const storedSqlSchema = z.object({
  format: z.literal(1),
  parts: z.array(z.union([z.string(), z.object({ input: z.string() })])),
  /** It read whole rows of history, and was sent without annals' own columns. SQL of 0.1.0 saw them. */
  hidesOwnColumns: z.boolean().optional(),
});

/** Rendered SQL as the ledger keeps it: with a hole, named by node id, wherever it names one of its inputs. */
export function withHoles(
  rendered: string,
  inputs: readonly Input[],
  databaseName: string,
  { hidesOwnColumns = false } = {},
): string {
  const nodeBySpelling = new Map<string, string>();
  for (const { node, schema, name } of inputs) {
    const relation = `${quoteIdent(schema)}.${quoteIdent(name)}`;
    nodeBySpelling.set(`${quoteIdent(databaseName)}.${relation}`, node).set(relation, node);
  }
  const spellings = [...nodeBySpelling.keys()].map((spelling) => spelling.replace(/[^\w"]/g, unicodeEscape));
  const pieces = spellings.length > 0 ? rendered.split(new RegExp(`(${spellings.join('|')})(?!")`)) : [rendered];
  const parts = pieces.map((piece, index) => (index % 2 === 1 ? { input: nodeBySpelling.get(piece) } : piece));
  return JSON.stringify({ format: 1, parts, ...(hidesOwnColumns && { hidesOwnColumns }) });
}

export function fillHoles(stored: string, fill: (node: string) => string): string {
  const { parts } = storedSqlSchema.parse(JSON.parse(stored));
  return parts.map((part) => (typeof part === 'string' ? part : fill(part.input))).join('');
}

export function hidesOwnColumns(stored: string): boolean {
  return storedSqlSchema.parse(JSON.parse(stored)).hidesOwnColumns === true;
}
