/** A fixture's rows as a query, with the types of the columns that they stand for. */
import type { Column } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { type Data, isDataMap, isList, textOf } from '../../project/data.js';
import type { RowsFixture } from '../../project/manifest.js';
import type { RenderedSql } from '../../project/rendering.js';

/** The columns that the fixture's rows name. `owner` says whose they are, for a message. */
export function columnsNamed({ rows, location }: RowsFixture, columns: readonly Column[], owner: string): Column[] {
  const named = new Set(rows.flatMap(Object.keys).map((key) => key.toLowerCase()));
  const known = columns.map(({ name }) => name.toLowerCase());
  const unknown = [...named].find((name) => !known.includes(name));
  if (unknown === undefined) return columns.filter(({ name }) => named.has(name.toLowerCase()));
  const hint = didYouMean(unknown, known) || ` The columns are: ${known.join(', ')}.`;
  const message = `These rows name the column '${unknown}', which ${owner} does not have.${hint}`;
  throw new AnnalsError('unknown_column', message, { location });
}

/** What a row leaves out is NULL. */
export function fixtureQuery({ rows, location }: RowsFixture, columns: readonly Column[]): RenderedSql {
  const tuples = (rows.length > 0 ? rows : [{}]).map((row) => {
    const cells = new Map(Object.entries(row).map(([key, data]) => [key.toLowerCase(), data]));
    const values = columns.map(({ name, type }) => {
      const data = cells.get(name.toLowerCase()) ?? null;
      if (!isList(data) && !isDataMap(data)) return sql`cast(${literal(data)} as ${raw(withoutLength(type))})`;
      const message = `${name} is given a list or a mapping. Write it as text in quotes, such as '{"a": 1}'.`;
      throw new AnnalsError('bad_config', message, { location });
    });
    return sql`(${join(values)})`;
  });
  const names = join(columns.map(({ name }) => ident(name)));
  const query = sql`select * from (values ${join(tuples)}) as fixture (${names}) limit ${rows.length}`;
  return { sql: query.text, locate: () => location };
}

function literal(data: Data): Sql {
  return data === null || typeof data === 'string' ? sql`${data}` : raw(textOf(data));
}

/** A cast to `varchar(5)` would cut a value short, and one to `timestamp(0)` round it. Numbers keep their scale, as in dbt. */
function withoutLength(type: string): string {
  return type.replace(/^character(?: varying)?\(\d+\)/, 'character varying').replace(/^(time(?:stamp)?)\(\d\)/, '$1');
}
