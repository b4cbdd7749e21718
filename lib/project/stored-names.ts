import { tokensOf } from '../database/split-statements.js';
import { str } from '../jinja/index.js';
import { RelationValue } from './context/relation.js';
import { concatenate } from './inline-ephemeral.js';
import type { RenderedSql } from './rendering.js';

/**
 * Where quoting is off, `ref` prints a name without quotes. The ledger, replay and backfill find a query's inputs by
 * their quoted names, so the query gets those. Its strings and comments stay as they are.
 */
export function withStoredNames(query: RenderedSql, relations: readonly RelationValue[]): RenderedSql {
  const spellings = relations.flatMap((printed) => {
    const quoted = RelationValue.of(printed.fields.database ?? '', printed.relation);
    if (printed.fields.type === 'cte' || str(printed) === str(quoted)) return [];
    return [{}, { include: { database: false } }].map((part) => ({
      written: str(printed.with(part)),
      stored: str(quoted.with(part)),
    }));
  });
  if (spellings.length === 0) return query;
  const { sql } = query;
  const pieces: RenderedSql[] = [];
  const piece = (text: string, from: number): RenderedSql => ({ sql: text, locate: (at) => query.locate(from + at) });
  let done = 0;
  for (const { offset } of tokensOf(sql)) {
    if (offset < done || sql[offset - 1] === '.') continue;
    const found = spellings.find(
      ({ written }) =>
        sql.startsWith(written, offset) && !/[\w$"\u0080-\uffff]/.test(sql.charAt(offset + written.length)),
    );
    if (!found) continue;
    pieces.push(piece(sql.slice(done, offset), done), { sql: found.stored, locate: () => query.locate(offset) });
    done = offset + found.written.length;
  }
  return concatenate([...pieces, piece(sql.slice(done), done)]);
}
