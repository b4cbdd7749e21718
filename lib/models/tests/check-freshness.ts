import { raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute } from '../../engine/execute.js';
import { renderHost } from '../../engine/render-host.js';
import { explainFailure } from '../../engine/sql-failure.js';
import { onlyQuery } from '../../engine/user-sql.js';
import { counted } from '../../files/text/counted.js';
import { named, note, refuseIf, run, type Step, verdict, warnIf } from '../../ledger/steps.js';
import { type AgeLimit, type Criteria, secondsOf } from '../../project/freshness.js';
import type { Manifest, SourceNode } from '../../project/manifest.js';
import { renderLoadedAt } from '../../project/render-freshness.js';
import { treatmentOf } from '../../project/warnings.js';

/** Ends as `pass`, as `warn`, or as `error` with the code `source_stale`. */
export function checkFreshness(source: SourceNode, context: NodeContext): Promise<Ending> {
  const { manifest } = context.project;
  const { id, kind, path, freshness } = source;
  if (!freshness) throw new RangeError(`${id} has no freshness to check.`);
  // A lock on the source itself would wait for the nodes that read it.
  const task = { id, kind, name: `${source.sourceName}.${source.name}`, relation: { schema: 'annals', name: id } };
  return execute(task, context, async () => {
    const query = onlyQuery(await renderLoadedAt(manifest, source, freshness, renderHost(context)));
    const now = context.run.pinned ? sql`${context.run.clock}::timestamptz` : sql`now()`;
    return {
      steps: [
        ...named('find the time of the last load', measure(raw(query.sql), now, path)),
        ...named('compare its age with the limits', judge(freshness.criteria, path, warningFails(manifest))),
      ],
      explain: (failure) => explainFailure(context, query, failure),
    };
  });
}

/** In dbt, `warn_error` reaches this warning only under that flag. */
function warningFails(manifest: Manifest): boolean {
  const isHandled = manifest.flags?.require_all_warnings_handled_by_warn_error === true;
  return isHandled && treatmentOf(manifest, 'LogFreshnessResult') === 'error';
}

/** As in dbt, a time without a zone is in UTC, and no row at all counts as the year 1. */
function measure(query: Sql, now: Sql, path: string): Step[] {
  return [
    run(sql`create temp table annals_loaded as select (${query}\n) as loaded`),
    refuseIf(
      'bad_time_column',
      sql`
        select format('%s: The time of the last load has the type %s. Cast it to timestamp or timestamptz.', ${path}, pg_typeof(loaded))
        from pg_temp.annals_loaded
        where loaded is not null and pg_typeof(coalesce(loaded, null)) not in ('timestamp'::regtype, 'timestamptz'::regtype)`,
    ),
    run(sql`
      create temp table annals_age as
      select loaded is null as is_empty, loaded_at, ${now} as checked_at, ${now} - loaded_at as age
      from pg_temp.annals_loaded, lateral (
        select least(greatest(
          case pg_typeof(coalesce(loaded, null)) when 'timestamp'::regtype then loaded::text::timestamp at time zone 'UTC'
            else loaded::text::timestamptz end,
          '0001-01-01 00:00Z'), '9999-12-31 00:00Z') as loaded_at
      ) as in_range`),
    note(
      'freshness',
      sql`
        select jsonb_build_object(
          'loadedAt', annals.iso(loaded_at), 'checkedAt', annals.iso(checked_at), 'ageSeconds', extract(epoch from age))
        from pg_temp.annals_age`,
    ),
  ];
}

function judge({ warn_after, error_after }: Criteria, path: string, failsOnWarning: boolean): Step[] {
  const exceeds = (limit: AgeLimit): Sql => {
    const seconds = secondsOf(limit);
    return seconds === undefined ? sql`false` : sql`extract(epoch from age) > ${String(seconds)}::numeric`;
  };
  const message = (key: string, limit: AgeLimit, more = ''): Sql =>
    sql`format('%s: The source is stale: %s, and %s is %s.%s', ${path},
      case when is_empty then 'it has no row with a time' else format('it was last loaded %s ago', date_trunc('second', age)) end,
      ${key}, ${counted(limit?.count ?? 0, limit?.period ?? '')}, ${more})`;
  const [fails, warns] = [exceeds(error_after), exceeds(warn_after)];
  const asError = ' (LogFreshnessResult is an error under warn_error or warn_error_options.)';
  return [
    warnIf(
      'source_stale',
      sql`select ${message('warn_after', warn_after)} from pg_temp.annals_age where ${warns} and not ${fails} and not ${failsOnWarning}`,
    ),
    verdict(
      'source_stale',
      sql`
        select case when ${fails} then 'error' when ${warns} then ${failsOnWarning ? 'error' : 'warn'} else 'pass' end,
          case when ${fails} then ${message('error_after', error_after)}
            when ${warns} and ${failsOnWarning} then ${message('warn_after', warn_after, asError)} end
        from pg_temp.annals_age`,
    ),
  ];
}
