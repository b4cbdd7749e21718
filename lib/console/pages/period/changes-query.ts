/** How two stored versions differ, as a query that the database pages, sorts and filters. No logic is run. */
import type { Column } from '../../../database/database.js';
import { anyOf, ident, join, raw, type Sql, sql } from '../../../database/sql.js';
import { isNumber } from '../../../history/column-types.js';
import { cell, valueText } from '../../../reports/digest.js';
import { noiseShare, roughText } from '../../../reports/float-noise.js';
import type { ReportPeriod } from '../../../reports/read/periods.js';
import type { StoredVersion } from '../../../reports/read/provenance.js';
import { type Comparison, comparisonOf, decimalOf, isFigure } from '../../../reports/replay/figures.js';
import { configOf } from '../../../reports/report-table.js';

export interface ChangesQuery {
  /** The columns that name a row. The query has them as `key_0`, `key_1` and so on. */
  readonly keys: readonly Column[];
  /** The other compared columns. */
  readonly values: readonly Column[];
  /**
   * A line for each value that differs: the keys, `kind` (changed, added or removed), and `place` and `name` of the column.
   * A figure has `earlier_figure`, `later_figure`, `change` and `percent`, and any other value `earlier_text` and `later_text`.
   * A row that came or went with no value beside its key has one line, without a column. `pair` and `place` are unique.
   */
  readonly lines: Sql;
  /** JSON for each `kind`: its `rows`, its lines `byColumn`, and the `bareRows`, whose line has no column. */
  readonly counts: Sql;
}

export function changesQuery(reportPeriod: ReportPeriod, from: StoredVersion, to: StoredVersion): ChangesQuery {
  const comparison = comparisonOf(reportPeriod, from, to, undefined);
  const keys = comparison.columns.filter(comparison.isKey);
  const values = comparison.columns.filter((column) => !comparison.isKey(column));
  const [earlierKey, laterKey] = [from, to].map(({ batch }) => JSON.stringify(configOf(batch).rowKey));
  const isUnique = earlierKey === laterKey && laterKey !== '[]';

  const renamed = [
    ...keys.map(({ name }, index) => sql`${cell('side', name)} as ${ident(`key_${index}`)}`),
    ...values.map(({ name }, index) => sql`${cell('side', name)} as ${ident(`value_${index}`)}`),
  ];
  const side = (rows: Sql, other: Sql): Sql =>
    isUnique
      ? sql`select ${join([sql`${rowText(keys)} as pair`, ...renamed])} from (${rows}) as side`
      : sql`select ${join([sql`${pairOf(comparison)} as pair`, ...renamed])} from (${withCopies(rows, other, keys)}) as side`;

  const tests = values.map((column, index) => differs(comparison, column, `value_${index}`));
  const places = [
    ...tests.map((test, place) => sql`case when ${test} then ${place} end`),
    sql`case when not ${anyOf(tests)} then -1 end`,
  ];
  const atPlace = (type: string, pick: (column: Column, alias: string) => Sql | false): Sql => {
    const cases = values.flatMap((column, place) => {
      const picked = pick(column, `value_${place}`);
      return picked ? sql`when ${place} then ${picked}` : [];
    });
    return sql`(${cases.length > 0 ? sql`case place ${join(cases, ' ')} end` : sql`null`})::${raw(type)}`;
  };
  const ends = ['earlier', 'later'].flatMap((end) => [
    sql`${atPlace('text', ({ type }, alias) => !isFigure(type) && sql`${cell(end, alias)}::text`)} as ${raw(end)}_text`,
    sql`${atPlace('numeric', ({ type }, alias) => isFigure(type) && decimalOf(cell(end, alias), type))} as ${raw(end)}_figure`,
  ]);
  const keyCells = keys.map(
    (_, index) =>
      sql`coalesce(${cell('later', `key_${index}`)}, ${cell('earlier', `key_${index}`)}) as ${ident(`key_${index}`)}`,
  );
  const kind = sql`case when earlier.pair is null then 'added' when later.pair is null then 'removed' else 'changed' end`;
  const paired = sql`
    (${side(comparison.before, comparison.after)}) as earlier
    full join (${side(comparison.after, comparison.before)}) as later using (pair)`;
  const isOther = anyOf([sql`earlier.pair is null`, sql`later.pair is null`, ...tests]);

  // A list of VALUES would be plainer than the cases, but is prepared anew for each row.
  const lines = sql`
    select *,
      case when earlier_figure <> 0 and abs(change) < 'Infinity' then round(100 * change / abs(earlier_figure), 1) end as percent
    from (
      select ${join([sql`pair`, ...keyCells, ...ends])},
        ${kind} as kind, place, ${atPlace('text', ({ name }) => sql`${name}`)} as name
      from ${paired}
      cross join unnest(array_remove(array[${join(places)}], null)) as place
      where ${isOther}
    ) as line
    cross join lateral (select coalesce(later_figure - earlier_figure, later_figure, -earlier_figure) as change) as moved`;
  const counts = sql`
    select jsonb_build_object(
      'kind', ${kind}, 'rows', count(*), 'bareRows', count(*) filter (where not ${anyOf(tests)}),
      'byColumn', array[${join(tests.map((test) => sql`count(*) filter (where ${test})`))}]::bigint[]
    )
    from ${paired}
    where ${isOther}
    group by ${kind}`;
  return { keys, values, lines, counts };
}

/** By the rules that make a version. */
function differs({ floats }: Comparison, { name, type }: Column, alias: string): Sql {
  const [earlier, later] = [cell('earlier', alias), cell('later', alias)];
  const float = floats.get(name);
  if (float) return sql`not annals.is_float_noise(${earlier}::float8, ${later}::float8, ${noiseShare(float)})`;
  if (isNumber(type)) return sql`(${earlier} is distinct from ${later})`;
  return sql`(${valueText(earlier, type)} collate "C" is distinct from ${valueText(later, type)} collate "C")`;
}

function rowText(columns: readonly Column[]): Sql {
  return sql`row(${join(columns.map(({ name, type }) => valueText(cell('side', name), type)))})::text collate "C"`;
}

/** Adds `annals_key`, and `annals_copies`: how many rows have that key, in the version that has more of them. */
function withCopies(rows: Sql, other: Sql, keys: readonly Column[]): Sql {
  return sql`
    select * from (
      select *, greatest(count(*) filter (where annals_own) over same, count(*) filter (where not annals_own) over same)
        as annals_copies
      from (
        select *, ${rowText(keys)} as annals_key
        from (select *, true as annals_own from (${rows}) as own union all select *, false from (${other}) as other) as side
      ) as keyed
      window same as (partition by annals_key)
    ) as counted
    where annals_own`;
}

/** As in `explain`, rows that share a key cannot be paired by it, so each is known by all its values. */
function pairOf({ columns, floats }: Comparison): Sql {
  const rough = columns.map(({ name, type }) => {
    const float = floats.get(name);
    return float ? roughText(cell('side', name), float) : valueText(cell('side', name), type);
  });
  const whole = sql`case when annals_copies > 1 then row(${join(rough)})::text collate "C" end`;
  const order = [raw('annals_key'), ...[...floats.keys()].map((name) => cell('side', name))];
  return sql`coalesce(${whole} || row_number() over (partition by ${whole} order by ${join(order)}), annals_key)`;
}
