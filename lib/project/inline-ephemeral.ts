import type { RenderedSql } from './rendering.js';

export interface Cte {
  readonly name: string;
  readonly query: RenderedSql;
}

/** Puts the CTEs first in the query's own WITH, or in a new one. */
export function withCtes(query: RenderedSql, ctes: readonly Cte[]): RenderedSql {
  if (ctes.length === 0) return query;
  const keyword = afterWord(query.sql, 0, 'with');
  const cut = keyword === undefined ? 0 : (afterWord(query.sql, keyword, 'recursive') ?? keyword);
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

function concatenate(pieces: readonly RenderedSql[]): RenderedSql {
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

/** Where `word` ends, if it is the next one after blanks and comments. PostgreSQL's block comments nest. */
function afterWord(sql: string, start: number, word: string): number | undefined {
  let at = start;
  for (let depth = 0; at < sql.length; ) {
    const pair = sql.slice(at, at + 2);
    if (pair === '/*' || (pair === '*/' && depth > 0)) {
      depth += pair === '/*' ? 1 : -1;
      at += 2;
    } else if (depth > 0 || /^\s/.test(pair)) at++;
    else if (pair === '--') at = sql.indexOf('\n', at) + 1 || sql.length;
    else break;
  }
  return new RegExp(`^${word}(?![\\w$])`, 'i').test(sql.slice(at, at + word.length + 1)) ? at + word.length : undefined;
}
