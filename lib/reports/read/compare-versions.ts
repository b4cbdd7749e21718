/** The SQL that measures how a period's latest version differs from its approved one. */
import type { Column } from '../../database/database.js';
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { isNumber } from '../../history/column-types.js';
import type { HistoryTable } from '../../history/history-table.js';
import type { ComparisonSetup } from '../../ledger/report-comparisons.js';
import { cell, valueText } from '../digest.js';
import { differingGroups, type FloatFigures, floatFigures, noiseShare, roughText } from '../float-noise.js';
import { comparedColumns, configOf } from '../report-table.js';

interface Compared {
  readonly columns: readonly Column[];
  readonly floats: FloatFigures;
  readonly keys: readonly Column[];
  readonly numbers: readonly Column[];
  /** All that is no period, key or number. */
  readonly texts: readonly Column[];
}

function comparedOf(table: HistoryTable): Compared {
  const config = configOf(table.shape);
  const stored = comparedColumns(table.shape);
  const columns = stored.map(({ name, type }) => ({ name, type: type === 'money' ? 'numeric' : type }));
  const values = columns.filter(({ name }) => !config.period.includes(name) && !config.rowKey.includes(name));
  return {
    columns,
    floats: floatFigures(stored, table.queryColumns, config),
    keys: columns.filter(({ name }) => config.rowKey.includes(name)),
    numbers: values.filter(({ type }) => isNumber(type)),
    texts: values.filter(({ type }) => !isNumber(type)),
  };
}

/** The numeric columns that make a version and name no row. */
export function numberColumns(table: HistoryTable): readonly Column[] {
  return comparedOf(table).numbers;
}

export function comparisonSetup(table: HistoryTable): ComparisonSetup {
  const { floats, keys, numbers, texts } = comparedOf(table);
  const setup = sha256(JSON.stringify([[...floats], keys, numbers, texts])).slice(0, 16);
  return { tableId: table.identity.id, setup };
}

/**
 * A jsonb expression over a row of `pairsQuery` that is called `pair`. It is `false` if the two versions are equal by the
 * rules that make a version. Digests cannot tell: they also differ by a wider type, an ignored column or a float's last
 * digits.
 */
export function comparisonOfPair(table: HistoryTable): Sql {
  const compared = comparedOf(table);
  const rowsOf = (versions: Sql): Sql => storedRows(table, versions);
  const { columns, floats } = compared;
  const differing = differingGroups(rowsOf(raw('pair.approved_version')), rowsOf(raw('pair.version')), columns, floats);
  return sql`
    case
      when exists (${differing}) then (${measure(rowsOf(raw('pair.approved_version, pair.version')), compared)})
      else 'false'::jsonb
    end`;
}

/** Numbers are read through their text, so that a view of this can be made again after a column has become text. */
function storedRows(table: HistoryTable, versions: Sql): Sql {
  const values = comparedColumns(table.shape).map(({ name, type }) => {
    const cast = type === 'money' ? '::numeric' : isNumber(type) ? `::text::${type}` : '';
    return sql`${cell('stored', name)}${raw(cast)} as ${ident(name)}`;
  });
  return sql`
    select true as annals_group, annals_version, ${join(values)}
    from ${table.name} as stored
    where annals_period = pair.period and annals_version in (${versions})`;
}

/** Rows are paired as `explain` pairs them. A number's `moved` is the larger of its rises and its falls, each summed. */
function measure(rows: Sql, { floats, keys, numbers, texts }: Compared): Sql {
  const textOf = (columns: readonly Column[]): Sql => {
    const values = columns.map(({ name, type }) => {
      const float = floats.get(name);
      return float ? roughText(cell('side', name), float) : valueText(cell('side', name), type);
    });
    return sql`array[${join(values)}]::text[]::text collate "C"`;
  };
  const key = keys.length > 0 ? textOf(keys) : sql`case when pair.most_rows > 1 then ${textOf(texts)} else '' end`;
  const noiseShares = numbers.map(({ name }) => {
    const float = floats.get(name);
    return float ? noiseShare(float) : sql`null`;
  });
  return sql`
    with sides as materialized (
      select annals_version = pair.version as is_latest, ${key} as key, ${textOf(texts)} as texts, ${textOf(numbers)} as rough,
        array[${join(numbers.map(({ name }) => sql`${cell('side', name)}::text::numeric`))}]::numeric[] as numbers
      from (${rows}) as side
    ),
    -- Rows that share a key cannot be paired, so each is known by all its values.
    repeated as (select distinct key from sides group by is_latest, key having count(*) > 1),
    named as (
      select is_latest, texts, numbers, key as name from sides where not exists (select from repeated where repeated.key = sides.key)
      union all
      select is_latest, texts, numbers,
        key || texts || rough || row_number() over (partition by is_latest, key, texts, rough order by numbers)
      from sides join repeated using (key)
    ),
    paired as materialized (
      select before.name is null as is_added, after.name is null as is_removed, before.texts <> after.texts as has_other_text,
        array(
          select case
            when earlier is not distinct from later then null
            when case when noise is not null then annals.is_float_noise(earlier::float8, later::float8, noise) end then null
            else coalesce(later, 0) - coalesce(earlier, 0)
          end
          from unnest(before.numbers, after.numbers, array[${join(noiseShares)}]::float8[]) as cells(earlier, later, noise)
        ) as changes
      from (select * from named where not is_latest) as before
      full join (select * from named where is_latest) as after using (name)
      where (before.texts, before.numbers) is distinct from (after.texts, after.numbers)
    ),
    totals as (
      select place, coalesce(sum(value) filter (where not is_latest), 0) as approved,
        coalesce(sum(value) filter (where is_latest), 0) as latest,
        coalesce(sum(abs(value)) filter (where not is_latest and abs(value) < 'Infinity'), 0) as base
      from sides, unnest(numbers) with ordinality as cells(value, place)
      group by place
    ),
    moves as (
      select place, coalesce(sum(change), 0) as change,
        greatest(sum(change) filter (where change > 0), sum(-change) filter (where change < 0), 0) as moved
      from paired, unnest(changes) with ordinality as cells(change, place)
      group by place
    )
    select jsonb_build_object(
      'added', count(*) filter (where is_added),
      'removed', count(*) filter (where is_removed),
      'changed', count(*) filter (where has_other_text or not (is_added or is_removed) and array_remove(changes, null) <> '{}'),
      'textChanged', count(*) filter (where has_other_text),
      'numbers', (
        select coalesce(jsonb_object_agg(name, jsonb_build_object(
          'approved', approved::text, 'latest', latest::text, 'base', base::text,
          'change', coalesce(change, 0)::text, 'moved', coalesce(moved, 0)::text
        )), '{}')
        from unnest(array[${join(numbers.map(({ name }) => sql`${name}`))}]::text[]) with ordinality as columns(name, place)
        join totals using (place)
        left join moves using (place)
      )
    )
    from paired`;
}
