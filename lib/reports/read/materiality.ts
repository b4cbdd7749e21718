/** The SQL that measures how two sets of a period's rows differ, and says whether that is material. */
import type { Column } from '../../database/database.js';
import { join, json, type Sql, sql } from '../../database/sql.js';
import { cell, valueText } from '../digest.js';
import { type FloatFigures, noiseShare, roughText } from '../float-noise.js';
import { decimalOf, isFigure } from '../replay/figures.js';
import type { ReportConfig } from '../report-table.js';

/** The columns that make a version, less the period's. */
export interface Measured {
  readonly keys: readonly Column[];
  readonly numbers: readonly Column[];
  /** All that is no key and no number. */
  readonly texts: readonly Column[];
  readonly floats: FloatFigures;
}

export function measuredOf(columns: readonly Column[], floats: FloatFigures, config: ReportConfig): Measured {
  const plain = columns.map(({ name, type }) => ({ name, type }));
  const values = plain.filter(({ name }) => !config.period.includes(name) && !config.rowKey.includes(name));
  return {
    keys: plain.filter(({ name }) => config.rowKey.includes(name)),
    numbers: values.filter(({ type }) => isFigure(type)),
    texts: values.filter(({ type }) => !isFigure(type)),
    floats,
  };
}

/**
 * A query of each `annals_group` of `rows` with its `comparison`. `annals_is_latest` tells the two sides apart. Rows are
 * paired as `explain` pairs them. A number's `moved` is the larger of its rises and its falls, each summed.
 */
export function comparisonsQuery(rows: Sql, { floats, keys, numbers, texts }: Measured): Sql {
  const textOf = (columns: readonly Column[]): Sql => {
    const values = columns.map(({ name, type }) => {
      const float = floats.get(name);
      return float ? roughText(cell('side', name), float) : valueText(cell('side', name), type);
    });
    return sql`array[${join(values)}]::text[]::text collate "C"`;
  };
  const keyUnlessOnlyRow = sql`case when ${mostRowsOver(sql`annals_group`)} > 1 then ${textOf(texts)} else '' end`;
  const key = keys.length > 0 ? textOf(keys) : keyUnlessOnlyRow;
  const noiseShares = numbers.map(({ name }) => {
    const float = floats.get(name);
    return float ? noiseShare(float) : sql`null`;
  });
  return sql`
    with sides as (
      select annals_group, annals_is_latest, ${key} as key, ${textOf(texts)} as texts, ${textOf(numbers)} as rough,
        array[${join(numbers.map(({ name, type }) => decimalOf(cell('side', name), type)))}]::numeric[] as numbers
      from (${rows}) as side
    ),
    -- Rows that share a key cannot be paired, so each is known by all its values.
    marked as materialized (
      select *, ${mostRowsOver(sql`annals_group, key`)} > 1 as is_repeated from sides
    ),
    named as (
      select annals_group, annals_is_latest, texts, numbers, key as name from marked where not is_repeated
      union all
      select annals_group, annals_is_latest, texts, numbers, key || texts || rough
        || row_number() over (partition by annals_group, annals_is_latest, key, texts, rough order by numbers)
      from marked
      where is_repeated
    ),
    paired as materialized (
      select annals_group, before.name is null as is_added, after.name is null as is_removed,
        before.texts <> after.texts as has_other_text,
        array(
          select case
            when earlier is not distinct from later then null
            when case when noise is not null then annals.is_float_noise(earlier::float8, later::float8, noise) end then null
            else coalesce(later, 0) - coalesce(earlier, 0)
          end
          from unnest(before.numbers, after.numbers, array[${join(noiseShares)}]::float8[]) as cells(earlier, later, noise)
        ) as changes
      from (select * from named where not annals_is_latest) as before
      full join (select * from named where annals_is_latest) as after using (annals_group, name)
      where (before.texts, before.numbers) is distinct from (after.texts, after.numbers)
    ),
    totals as (
      select annals_group, place, coalesce(sum(value) filter (where not annals_is_latest), 0) as approved,
        coalesce(sum(value) filter (where annals_is_latest), 0) as latest,
        coalesce(sum(abs(value)) filter (where not annals_is_latest and abs(value) < 'Infinity'), 0) as base
      from marked, unnest(numbers) with ordinality as cells(value, place)
      group by annals_group, place
    ),
    moves as (
      select annals_group, place, sum(change) as change,
        greatest(sum(change) filter (where change > 0), sum(-change) filter (where change < 0)) as moved
      from paired, unnest(changes) with ordinality as cells(change, place)
      group by annals_group, place
    ),
    amounts as (
      select annals_group, jsonb_object_agg(
        (array[${join(numbers.map(({ name }) => sql`${name}`))}]::text[])[place],
        jsonb_build_object(
          'approved', approved::text, 'latest', latest::text, 'base', base::text,
          'change', coalesce(change, 0)::text, 'moved', coalesce(moved, 0)::text
        )
      ) as numbers
      from totals left join moves using (annals_group, place)
      group by annals_group
    ),
    counts as (
      select annals_group, count(*) filter (where is_added) as added, count(*) filter (where is_removed) as removed,
        count(*) filter (where has_other_text or not (is_added or is_removed) and array_remove(changes, null) <> '{}') as changed,
        count(*) filter (where has_other_text) as text_changed
      from paired
      group by annals_group
    )
    select annals_group, jsonb_build_object(
      'added', added, 'removed', removed, 'changed', changed, 'textChanged', text_changed, 'numbers', coalesce(numbers, '{}')
    ) as comparison
    from counts left join amounts using (annals_group)`;
}

/** The number of rows on the larger side of a row's partition. A join might loop, since new rows have no statistics. */
function mostRowsOver(partition: Sql): Sql {
  const count = (side: Sql): Sql => sql`count(*) filter (where ${side}) over (partition by ${partition})`;
  return sql`greatest(${count(sql`annals_is_latest`)}, ${count(sql`not annals_is_latest`)})`;
}

/**
 * The rows of a query that has a `comparison`, with `material`, and the columns that `reached` their threshold. Every
 * number counts, not only the `figures`. A share is of the sum of the approved absolute values, so if that is 0, any move
 * reaches it. A change of text is always material, and so is any change of a report without numbers.
 */
export function withMateriality(compared: Sql, { numbers }: Measured, { materiality }: ReportConfig): Sql {
  const general = materiality.find(({ column }) => column === null);
  const thresholds = numbers.map(({ name }) => {
    const { amount = null, share = null } = materiality.find(({ column }) => column === name) ?? general ?? {};
    return { name, amount: amount ?? (share === null ? '0' : null), share };
  });
  const isUnmeasured = materiality.length === 0 || numbers.length === 0;
  return sql`
    select compared.*, reached, (${isUnmeasured} or reached <> '{}' or comparison->>'textChanged' <> '0') as material
    from (${compared}) as compared, lateral (
      select array(
        select name
        from jsonb_to_recordset(${json(thresholds)}) as thresholds(name text, amount numeric, share numeric),
          jsonb_to_record(comparison->'numbers'->name) as amounts(moved numeric, base numeric)
        where moved > 0 and (moved >= amount or moved >= share * base)
      ) as reached
    ) as judged`;
}
