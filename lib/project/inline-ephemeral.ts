import { tokensOf } from '../database/split-statements.js';
import type { RenderedSql } from './rendering.js';

export interface Cte {
  readonly name: string;
  readonly query: RenderedSql;
}

/** Puts the CTEs first in the query's own WITH, or in a new one. */
export function withCtes(query: RenderedSql, ctes: readonly Cte[]): RenderedSql {
  if (ctes.length === 0) return query;
  const cut = endOfWith(query.sql);
  const glue = (sql: string, near: RenderedSql): RenderedSql => ({ sql, locate: () => near.locate(0) });
  return concatenate([
    { sql: query.sql.slice(0, cut), locate: query.locate },
    ...ctes.flatMap(({ name, query: body }, index) => [
      glue(`${index > 0 ? ',' : cut === 0 ? 'with' : ''} ${name} as (\n`, body),
      body,
      glue('\n)', body),
    ]),
    glue(cut === 0 ? ' ' : ',', query),
    { sql: query.sql.slice(cut), locate: (offset) => query.locate(offset + cut) },
  ]);
}

export function concatenate(pieces: readonly RenderedSql[]): RenderedSql {
  return {
    sql: pieces.map((piece) => piece.sql).join(''),
    locate(offset) {
      let rest = offset;
      for (const piece of pieces.slice(0, -1)) {
        if (rest < piece.sql.length) return piece.locate(rest);
        rest -= piece.sql.length;
      }
      return (pieces.at(-1) as RenderedSql).locate(rest);
    },
  };
}

/** Where a query's opening `with` or `with recursive` ends, or 0 if it has none. */
function endOfWith(sql: string): number {
  const [first, second] = tokensOf(sql);
  if (first?.text.toLowerCase() !== 'with') return 0;
  const last = second?.text.toLowerCase() === 'recursive' ? second : first;
  return last.offset + last.text.length;
}
