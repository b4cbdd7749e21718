import { describeRelation, ident, join, type Relation, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute } from '../../engine/execute.js';
import { QUERY } from '../../engine/user-sql.js';
import { AnnalsError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isMoment } from '../../history/conversions.js';
import { makeSchemas } from '../../ledger/apply.js';
import { firstRecordedQuery, versionsQuery } from '../../ledger/report-versions.js';
import { insertVersions } from '../../ledger/report-writes.js';
import { named, note, refuseIf, repeat, run, type Step, warn, warnIf } from '../../ledger/steps.js';
import type { ReportNode } from '../../project/manifest.js';
import { cell, digestOf, valuesDigestOf } from '../digest.js';
import { floatFigures, groupsEqualButForNoise } from '../float-noise.js';
import { LABEL_TIME } from '../read/written-times.js';
import { comparedColumns, rowsRelation, withBaseTypes } from '../report-table.js';
import { VIEW_COLUMNS } from '../report-views.js';
import { describeSource } from './describe-source.js';
import { incomingColumns, planRowsTable, type RowsTable, selectAsStored, spellIncomingPeriod } from './rows-table.js';
import { keyCheckSteps, latestVersionSteps, storeRows, useCanonicalSettings } from './staging.js';

export interface AppendOnlyTable {
  /** A table to which each run appended its rows. */
  readonly relation: Relation;
  /** The column that tells the runs apart. */
  readonly time: string;
}

/** Turns the copies in an append-only table into versions. Doing it again adds only the times that are new. */
export async function importVersions(node: ReportNode, old: AppendOnlyTable, context: NodeContext): Promise<Ending> {
  await makeSchemas(context.database, [node.relation.schema]);
  const place = describeRelation(old.relation);
  // An id of its own, since the entries of the report's node count as runs that confirmed its versions.
  const task = { id: `import.${node.id}`, name: node.name, kind: 'import', relation: rowsRelation(node) };
  return execute(task, context, async () => {
    const { description, steps } = await describeSource(node, context, old.relation);
    const names = description.query.map(({ name }) => name);
    const time = withBaseTypes(description.query).find(({ name }) => name === old.time);
    if (!time || !isMoment(time.type)) {
      const problem = time ? `is ${time.type}` : 'is not there';
      throw new AnnalsError(
        'bad_time_column',
        `--time must name a date or timestamp column of ${place}, and ${old.time} ${problem}.${didYouMean(old.time, names)}`,
      );
    }
    const reserved = names.filter((name) => VIEW_COLUMNS.includes(name) && name !== time.name);
    const isLeftOut = (name: string): boolean =>
      VIEW_COLUMNS.includes(name) ||
      (name === time.name && ![...node.ignore, ...node.period, ...node.key].includes(name));
    const incoming = incomingColumns(description.query).filter(({ name }) => !isLeftOut(name));
    const rows = planRowsTable(node, context, description.target, incoming);
    const copy = sql`
      create temp table annals_source as
      select ${join([...incoming.map(({ name }) => ident(name)), sql`${ident(time.name)}::timestamptz as annals_time`])}
      from ${QUERY}`;
    const badTimes = sql`
      select count(*) || ${` rows of ${place} have no ${time.name}, or one in the future. Correct them, or import a view without them.`}
      from pg_temp.annals_source
      where (isfinite(annals_time) and annals_time <= ${context.run.clock}::timestamptz) is not true
      having count(*) > 0`;
    const warnings = reserved.map((name) =>
      warn('column_left_out', `${name} was not imported: the report's views have their own.`),
    );
    return {
      steps: [
        ...steps,
        ...named('warn of columns that are left out', warnings),
        ...named('read the old table', run(copy)),
        ...named('check its times', refuseIf('bad_time_column', badTimes)),
        ...rows.write([...stageSteps(rows), ...versionSteps(rows)]),
      ],
    };
  });
}

/** Leaves `annals_staged`: the old rows from before the report's own first version of their period. */
function stageSteps(rows: RowsTable): Step[] {
  const { id, name } = rows.table.identity;
  const spelling = spellIncomingPeriod(rows, (column) => cell('source', column.name));
  const seen = sql`create temp table annals_seen as select distinct ${spelling} as spelling from pg_temp.annals_source as source`;
  const staged = sql`
    create temp table annals_staged as
    select names.period as annals_period, source.annals_time, ${join(selectAsStored(rows, 'source'))}
    from pg_temp.annals_source as source
    join pg_temp.annals_names as names on names.spelling = ${spelling}
    left join (${firstRecordedQuery(id)}) as own on own.period = names.period
    where source.annals_time < coalesce(own.recorded_at, 'infinity')`;
  const lateRows = sql`
    select late || ${` rows were left out: ${name} was already recording their periods at their time.`}
    from (select (select count(*) from pg_temp.annals_source) - (select count(*) from pg_temp.annals_staged) as late) as counted
    where late > 0`;
  return [
    ...useCanonicalSettings,
    ...named('list the periods', run(seen)),
    ...latestVersionSteps(rows),
    ...named("stage the rows from before the report's own versions", run(staged), warnIf('rows_left_out', lateRows)),
    ...keyCheckSteps(rows, sql`, staged.annals_time`),
  ];
}

function versionSteps(rows: RowsTable): Step[] {
  const versions = sql`
    select period, version, recorded_at,
      '0 - ' || to_char(recorded_at at time zone ${rows.config.timezone}, ${LABEL_TIME}) as label,
      null::text as cause, digest, row_count, confirmed_at
    from pg_temp.annals_imported`;
  const versionRows = sql`
    pg_temp.annals_staged as staged
    join pg_temp.annals_imported as versions
      on (versions.period, versions.recorded_at) = (staged.annals_period, staged.annals_time)`;
  return [
    ...named(
      'group the copies into versions',
      run(markCopies(rows)),
      passOverNoise(rows),
      run(groupIntoVersions(rows)),
    ),
    ...named('record the versions', run(insertVersions(rows.table.identity.id, versions))),
    ...named('store their rows', storeRows(rows, versionRows)),
    ...named('count the versions', note('versions', sql`select to_jsonb(count(*)) from pg_temp.annals_imported`)),
  ];
}

/** Leaves `annals_copies`. A copy with the same rows as the one before it only confirms that version. */
function markCopies({ table, config }: RowsTable): Sql {
  const compared = comparedColumns(table.shape);
  return sql`
    create temp table annals_copies as
    with copies as (
      select annals_period as period, annals_time as moment, count(*) as row_count,
        ${digestOf('staged', compared)} as digest, ${valuesDigestOf('staged', compared)} as values_digest
      from pg_temp.annals_staged as staged
      group by annals_period, annals_time
    )
    select *, ${config.keep === 'every_run'}
      or values_digest is distinct from lag(values_digest) over (partition by period order by moment) as is_new,
      moment = min(moment) over (partition by period) as is_settled
    from copies`;
}

/** Each period's copies in turn, against the last that made a version, so that small moves cannot add up unseen. */
function passOverNoise({ table, incoming, config }: RowsTable): Step[] {
  const compared = comparedColumns(table.shape);
  const floats = floatFigures(compared, incoming, config);
  if (floats.size === 0 || config.keep === 'every_run') return [];
  const rowsAt = (time: Sql): Sql => sql`
    select annals_period as annals_group, ${join(compared.map(({ name }) => cell('staged', name)))}
    from turn join pg_temp.annals_staged as staged on (annals_period, annals_time) = (turn.period, turn.${time})`;
  const settleNext = sql`
    with turn as materialized (
      select period, min(moment) filter (where not is_settled) as moment, max(moment) filter (where is_settled) as last_version
      from pg_temp.annals_copies
      where is_new
      group by period
    ),
    noise as materialized (${groupsEqualButForNoise(rowsAt(sql`moment`), rowsAt(sql`last_version`), compared, floats)})
    update pg_temp.annals_copies
    set is_settled = true, is_new = period not in (table noise)
    where (period, moment) in (select period, moment from turn)`;
  return [
    run(sql`create index on pg_temp.annals_staged (annals_period, annals_time)`),
    run(sql`analyze pg_temp.annals_staged, pg_temp.annals_copies`),
    repeat(settleNext),
  ];
}

/** Leaves `annals_imported`. */
function groupIntoVersions({ table }: RowsTable): Sql {
  return sql`
    create temp table annals_imported as
    with spans as (
      select *, max(moment) filter (where is_new) over (partition by period order by moment) as recorded_at
      from pg_temp.annals_copies
    )
    select period, recorded_at,
      coalesce(min(latest.highest), 0) + row_number() over (partition by period order by recorded_at) as version,
      min(digest) filter (where is_new) as digest, min(spans.row_count) as row_count,
      coalesce(jsonb_agg(annals.iso(moment) order by moment) filter (where not is_new), '[]') as confirmed_at
    from spans
    left join pg_temp.annals_latest as latest using (period)
    where (period, recorded_at) not in (select period, recorded_at from (${versionsQuery(table.identity.id)}) as recorded)
    group by period, recorded_at`;
}
