import { noArchive } from '../../../lib/stores/objects/no-archive.js';
import type { Driver } from '../../support/databases.js';
import { type Files, sources, testProject } from '../../support/project.js';

export const ITEMS =
  "create table app.items (id int primary key, v text); insert into app.items values (1, 'a'), (2, 'a')";
export const TRIGGERS = "select count(*) from pg_trigger where tgname like 'annals_capture_%'";
export const LOGS =
  "select oid::regclass from pg_class where relnamespace = 'annals'::regnamespace and relname ~ '^log_'";

interface Options {
  readonly name?: string;
  readonly query?: string;
  readonly config?: Record<string, unknown>;
  readonly annals?: Record<string, unknown>;
}

/** A captured snapshot of app.items. */
export function snapshotFile({ name = 'snap', query = 'select * from $items', config, annals }: Options = {}): Files {
  const checks = config?.strategy === 'timestamp' ? {} : { strategy: 'check', check_cols: 'all' };
  const meta = { annals: { capture: true, ...annals } };
  const settings = { unique_key: 'id', hard_deletes: 'invalidate', ...checks, ...config, meta };
  const call = Object.entries(settings).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const from = query.replace(/\$(items|others)/, "{{ source('app', '$1') }}");
  return {
    ...sources('items', ...(query.includes('$others') ? ['others'] : [])),
    [`snapshots/${name}.sql`]: `{{ config(${call.join(', ')}) }} ${from}`,
  };
}

/** A project after its first run. */
export async function captured({
  source = ITEMS,
  driver,
  isArchived = false,
  files,
  ...options
}: Options & { source?: string; driver?: Driver; isArchived?: boolean; files?: Files } = {}) {
  const project = await testProject({
    driver,
    files: { ...snapshotFile(options), ...files },
    stores: isArchived ? {} : { archive: noArchive },
  });
  await project.sql(source);

  /** Commits each script by itself. */
  const commit = async (...scripts: string[]) => {
    for (const script of scripts) await project.sql(script);
  };
  /** Runs the snapshots after those, and gives the warnings. */
  const run = async (...scripts: string[]): Promise<string> => {
    await commit(...scripts);
    const { nodes, warnings } = await project.annals('snapshot');
    return [...nodes.flatMap((node) => node.warnings), ...warnings].join('\n');
  };
  /** By key, a value of each version in order, with a `.` wherever the key then left. */
  const history = async (value = 'v', table = 'snap') => {
    const rows = await project.sql(`
      select id, string_agg(concat(${value}, case when dbt_valid_to < next or (dbt_valid_to is not null and next is null) then '.' end), ' ' order by dbt_valid_from)
      from (select *, lead(dbt_valid_from) over (partition by id order by dbt_valid_from) as next from analytics.${table}) as versions
      group by id`);
    return Object.fromEntries(rows);
  };
  const readWhole = async () =>
    (
      await project.sql(
        "select details#>>'{capture,isWhole}' from annals.entries where name = 'snap' order by position desc",
      )
    )[0][0] !== 'false';

  await run();
  return { ...project, commit, run, history, readWhole };
}

export const set = (value: string, id = 1) => `update app.items set v = '${value}' where id = ${id}`;
