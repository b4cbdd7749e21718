import type { Column } from '../database/database.js';
import { ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import { hasZone, widened } from '../history/conversions.js';
import { HistoryTable } from '../history/history-table.js';
import type { TableRecord } from '../ledger/batches.js';
import { approvedVersionsQuery, latestVersionsQuery } from '../ledger/report-versions.js';
import { cell, sortKey, valueText } from '../reports/digest.js';
import { floatFigures } from '../reports/float-noise.js';
import { comparisonsQuery, measuredOf, withMateriality } from '../reports/read/materiality.js';
import { spellPeriod } from '../reports/read/periods.js';
import { comparableRows, differencesQuery, isSameCell } from '../reports/replay/figures.js';
import { anyRowOf, type ReportConfig } from '../reports/report-table.js';
import type { PlannedRows } from './planned-relations.js';

export interface ReportSides {
  /** Absent: the report has no versions yet. */
  readonly table: TableRecord | undefined;
  readonly planned: PlannedRows;
  /** What the recorded logic makes of the same data. It splits each change into data and logic. */
  readonly underRecordedLogic: PlannedRows | undefined;
}

/** The planned rows of a period are compared with its latest version, and with the approved one if that is another. */
export const GROUP = [
  { name: 'annals_base', type: 'text' },
  { name: 'annals_period', type: 'text' },
];

interface Compared {
  /** All that make a version, in types that hold the values of each side. */
  readonly all: readonly Column[];
  /** The same without the period. */
  readonly columns: readonly Column[];
  readonly isKey: (column: Column) => boolean;
}

/**
 * Gives the periods that may have moved, in order, and then the rows that differ. The models must run in the project's
 * time zone, in which a period's id cannot be spelt, so both sides are matched by their spelling in that zone.
 */
export function comparisonQuery(
  { table, planned, underRecordedLogic }: ReportSides,
  config: ReportConfig,
  { all, columns, isKey }: Compared,
): Sql {
  const { timezone } = config;
  const named = (names: readonly string[]): Column[] => names.flatMap((name) => all.filter((one) => one.name === name));
  const valueIn = (own: readonly Column[], { name, type }: Column): Sql => {
    const from = own.find((column) => column.name === name)?.type;
    return from ? widened(cell('side', name), { from, to: type, timezone }) : sql`null::${raw(type)}`;
  };
  const spellingIn = (own: readonly Column[]): Sql =>
    spellPeriod(named(config.period), (column) => valueIn(own, column));
  const valuesIn = (own: readonly Column[]): Sql =>
    join(all.map((column) => sql`${valueIn(own, column)} as ${ident(column.name)}`));
  const rowsOf = ({ relation, columns: own }: PlannedRows): Sql => sql`
    select coalesce(annals_base, 'latest') as annals_base, spelt.*
    from (select ${spellingIn(own)} as annals_period, ${valuesIn(own)} from ${qualified(relation)} as side) as spelt
    left join annals_bases using (annals_period)`;

  const stored = table ? HistoryTable.of(table).dataColumns : [];
  const known = table
    ? sql`
      select distinct on (1) ${spellingIn(stored)} as annals_period, period, latest.version, approved.version as approved
      from (${latestVersionsQuery(table.id)}) as latest
      left join (${approvedVersionsQuery(table.id)}) as approved using (period)
      left join lateral ${anyRowOf(table.relation, raw('latest.period'))} as side on true
      order by 1, 2`
    : sql`select '' as annals_period, '' as period, 0 as version, 0 as approved where false`;
  const before = table
    ? sql`
      select annals_base, bases.annals_period, ${valuesIn(stored)}
      from annals_bases as bases
      join ${qualified(table.relation)} as side on (side.annals_period, side.annals_version) = (bases.period, bases.version)`
    : sql`select * from annals_after where false`;

  const textOf = (some: readonly Column[]): Sql =>
    sql`row(${join(some.map(({ name, type }) => valueText(cell('side', name), type)))})::text collate "C"`;
  const checksums = (rows: Sql): Sql => sql`
    select annals_base, annals_period, sum(hashtextextended(${textOf(all)}, 0)) as checksum from ${rows} as side group by 1, 2`;
  const moved = (rows: Sql): Sql =>
    sql`select * from ${rows} as side where (annals_base, annals_period) in (table annals_moved)`;
  const floats = floatFigures(columns, planned.columns, config);
  const grouped = [...GROUP, ...columns];
  const side = (name: string, rows: Sql): Sql =>
    comparableRows(name, moved(rows), grouped, (column) => GROUP.includes(column) || isKey(column), floats);
  const sides = [
    side('before', raw('annals_before')),
    side('after', raw('annals_after')),
    ...(underRecordedLogic ? [side('between', sql`(${rowsOf(underRecordedLogic)})`)] : []),
  ];
  const isPlanned = raw('annals_is_planned');
  const repeatsKey = sql`count(*) filter (where ${isPlanned}) > count(distinct ${textOf(named(config.rowKey))}) filter (where ${isPlanned})`;
  const inUtc = ({ name, type }: Column, index: number): Sql =>
    hasZone(type)
      ? widened(sql`min(${cell('side', name)})`, { from: type, to: 'text', timezone })
      : sql`side.annals_period::jsonb->>${index}`;

  const measured = measuredOf(columns, floats, config);
  const againstApproved = (rows: Sql, isLatest: boolean): Sql => sql`
    select annals_period as annals_group, ${isLatest} as annals_is_latest, *
    from (${moved(rows)}) as side
    where (annals_base, annals_period) in (
      select case when approved = version then 'latest' else 'approved' end, annals_period from annals_known where approved is not null
    )`;
  const bothSides = sql`${againstApproved(raw('annals_before'), false)} union all ${againstApproved(raw('annals_after'), true)}`;
  const judged = withMateriality(comparisonsQuery(bothSides, measured), measured, config);
  const isImmaterial = sql`side.annals_period in (select annals_group from (${judged}) as judged where not material)`;

  return sql`
    with annals_known as materialized (${known}),
    annals_bases as materialized (
      select 'latest' as annals_base, annals_period, period, version from annals_known
      union all
      select 'approved', annals_period, period, approved from annals_known where approved <> version
    ),
    annals_after as materialized (${rowsOf(planned)}),
    annals_before as not materialized (${before}),
    annals_moved as materialized (
      select annals_base, annals_period
      from (${checksums(raw('annals_before'))}) as before
      full join (${checksums(raw('annals_after'))}) as after using (annals_base, annals_period)
      where before.checksum is distinct from after.checksum
    )
    (
      select jsonb_build_object(
        'spelling', side.annals_period, 'version', known.version, 'approved', known.approved,
        'values', coalesce(known.period::jsonb, to_jsonb(array[${join(named(config.period).map(inUtc))}]::text[])),
        'isImmaterial', ${config.materiality.length > 0 ? isImmaterial : false},
        'repeatsKey', ${config.rowKey.length > 0 ? repeatsKey : false}
      )
      from (${moved(sql`(select *, false as ${isPlanned} from annals_before union all select *, true from annals_after)`)}) as side
      left join annals_known as known using (annals_period)
      where annals_base = 'latest'
      group by side.annals_period, known.period, known.version, known.approved
      order by ${join([...named(config.period).map((column) => sql`min(${sortKey('side', column)})`), raw('side.annals_period')])}
    )
    union all
    (${differencesQuery(sides, underRecordedLogic !== undefined, isSameCell(grouped, floats))})`;
}
