/**
 * A float sum depends on the order of its rows, which changes with the plan and with every update. Two floats count as
 * one figure when that explains their difference. `annals.is_float_noise` has the rule.
 */
import type { Column } from '../database/database.js';
import { ident, join, raw, type Sql, sql } from '../database/sql.js';
import { FLOATS, isNumber } from '../history/column-types.js';
import { cell, valueText } from './digest.js';
import type { ReportConfig } from './report-table.js';

/** By a column's name, the type of float in which the model computes it. */
export type FloatFigures = ReadonlyMap<string, string>;

/** Periods and keys name rows, so they are compared exactly. */
export function floatFigures(
  stored: readonly Column[],
  computed: readonly Column[],
  { period, rowKey, ignore }: ReportConfig,
): FloatFigures {
  const exact = [...period, ...rowKey, ...ignore];
  const isFigure = ({ name, type }: Column): boolean =>
    FLOATS.includes(type) && !exact.includes(name) && stored.some((one) => one.name === name && isNumber(one.type));
  return new Map(computed.filter(isFigure).map(({ name, type }) => [name, type]));
}

/** What `annals.is_float_noise` takes for a type of float. */
export function noiseShare(type: string): Sql {
  return raw(type === 'real' ? '5e-7' : '1e-12');
}

/** A text that noise hardly ever changes, by which rows without a key find each other. */
export function roughText(value: Sql, type: string): Sql {
  const format = type === 'real' ? '9.999EEEE' : '9.9999999EEEE';
  return sql`case when abs(${value}) < 1e-6 then '0' else to_char(${value}::float8, ${format}) end`;
}

/**
 * A query of each `annals_group` whose rows are the same in both queries, but for noise. Both select that column and
 * `columns`. It must run under CANONICAL_SETTINGS.
 */
export function groupsEqualButForNoise(one: Sql, other: Sql, columns: readonly Column[], floats: FloatFigures): Sql {
  const figures = [...floats].map(([name, type], index) => ({
    type,
    value: cell('side', name),
    alias: ident(`figure_${index}`),
  }));
  const others = columns.filter(({ name }) => !floats.has(name));
  const exact = sql`array[${join(others.map(({ name, type }) => sql`${valueText(cell('side', name), type)} collate "C"`))}]::text[]`;
  const order = [
    exact,
    ...figures.map(({ value, type }) => roughText(value, type)),
    ...figures.map(({ value }) => value),
  ];
  const numbered = (rows: Sql): Sql => sql`
    select annals_group, row_number() over (partition by annals_group order by ${join(order)}) as place, ${exact} as exact,
      ${join(figures.map(({ value, alias }) => sql`${value} as ${alias}`))}
    from (${rows}) as side`;
  const matches = figures.map(
    ({ alias, type }) => sql`annals.is_float_noise(one.${alias}::float8, other.${alias}::float8, ${noiseShare(type)})`,
  );
  return sql`
    select annals_group
    from (${numbered(one)}) as one
    full join (${numbered(other)}) as other using (annals_group, place)
    group by annals_group
    having bool_and(one.exact is not distinct from other.exact and ${join(matches, ' and ')})`;
}

/** A query of each `annals_group` whose rows differ between two queries. Both select that column and `columns`. */
export function differingGroups(one: Sql, other: Sql, columns: readonly Column[], floats: FloatFigures): Sql {
  const values = join(columns.map(({ name, type }) => valueText(cell('side', name), type)));
  const sums = (rows: Sql): Sql => sql`
    select annals_group, sum(hashtextextended(row(${values})::text collate "C", 0)) as checksum
    from (${rows}) as side
    group by annals_group`;
  const differing = sql`
    select annals_group
    from (${sums(one)}) as one full join (${sums(other)}) as other using (annals_group)
    where one.checksum is distinct from other.checksum`;
  return floats.size === 0
    ? differing
    : sql`${differing} except (${groupsEqualButForNoise(one, other, columns, floats)})`;
}
