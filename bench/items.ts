import { COMPANION, type Workbench } from './workbench.js';

export const KEYS = Number(process.env.ANNALS_BENCH_KEYS ?? 1_000_000);
export const ROUNDS = Number(process.env.ANNALS_BENCH_ROUNDS ?? 3);
export const TABLE = 'analytics.items_snapshot';

const CHECKED = ['name', 'category', 'status', 'price', 'quantity', 'is_active', 'since'];
export const COLUMNS = [
  'id',
  ...CHECKED,
  'updated_at',
  'dbt_scd_id',
  'dbt_updated_at',
  'dbt_valid_from',
  'dbt_valid_to',
].join(', ');

/** All three take their times from updated_at, so they go on with one table and give the same rows as dbt. */
export const CASES = {
  timestamp: { strategy: 'timestamp' },
  watermark: { strategy: 'timestamp', meta: { annals: { watermark: '1h' } } },
  check: { strategy: 'check', check_cols: CHECKED },
};

export const CAPTURE = { meta: { annals: { capture: true } } };

export function configure(bench: Workbench, config: object): void {
  const snapshot = {
    name: 'items_snapshot',
    relation: "source('app', 'items')",
    config: { unique_key: 'id', updated_at: 'updated_at', ...config },
  };
  bench.write({
    'dbt_project.yml': 'name: bench',
    'models/sources.yml': 'sources: [{name: app, tables: [{name: items}]}]',
    'snapshots/items.yml': JSON.stringify({ snapshots: [snapshot] }),
  });
}

/** With a second snapshot, the source is read in the run's cut, as in any real project. */
export function addCompanion(bench: Workbench): void {
  bench.write({
    'snapshots/companion.sql': `{% snapshot ${COMPANION} %}
      {{ config(unique_key='id', strategy='check', check_cols='all') }} select 1 as id {% endsnapshot %}`,
  });
}

/** Nine columns, with a primary key and an index on updated_at. */
export async function createSource(bench: Workbench, keys: number): Promise<void> {
  await bench.sql(`
    create schema app;
    create table app.items as
    select id::bigint, 'item ' || id as name, 'category ' || id % 100 as category, 'new'::text as status,
      (id % 99991 / 100.0)::numeric(10, 2) as price, id % 1000 as quantity, id % 2 = 0 as is_active,
      date '2020-01-01' + id % 1500 as since, timestamp '2025-01-01' - id * interval '10 seconds' as updated_at
    from generate_series(1, ${keys}) as id;
    alter table app.items add primary key (id);
    create index on app.items (updated_at)`);
  await bench.database.executeAlone('vacuum analyze');
}

/** Gives each key closed versions, and scatters all rows through the table as years of runs would. */
export async function addHistory(bench: Workbench, versions: number): Promise<void> {
  await bench.sql(`
    set local work_mem = '512MB';
    create table analytics.scattered as
    select id, ${CHECKED}, starts as updated_at, md5(id || '|' || starts) as dbt_scd_id, starts as dbt_updated_at,
      starts as dbt_valid_from, case when age > 0 then starts + interval '1 day' end as dbt_valid_to,
      1 as annals_opened_by, case when age > 0 then 1 end as annals_closed_by
    from app.items, generate_series(0, ${versions}) as age, lateral (select updated_at - age * interval '1 day' as starts) as version
    order by hashint8(id * 100 + age);
    drop table ${TABLE};
    alter table analytics.scattered rename to items_snapshot`);
}

/** Changes `count` keys spread over the table, other ones each day. */
export async function changeSource(bench: Workbench, keys: number, count: number, day: number): Promise<void> {
  const step = Math.floor(keys / count);
  await bench.sql(`
    update app.items set quantity = quantity + 1, updated_at = timestamp '2025-01-01' + interval '${day} days' + id * interval '1 day' / ${keys}
    where id % ${step} = ${day % step}`);
  // The first reader would otherwise pay for tidying the changed pages.
  await bench.database.executeAlone('vacuum app.items');
}

/** Writes every row again, as a loader does that empties the table first. */
export async function reloadSource(bench: Workbench): Promise<void> {
  await bench.sql(`
    create temp table reloaded on commit drop as select * from app.items;
    truncate app.items;
    insert into app.items select * from reloaded order by id`);
  await bench.database.executeAlone('vacuum analyze app.items');
}

/** Two runs that are not timed: they make the indexes, and apply a change of configuration. */
export async function settle(bench: Workbench): Promise<void> {
  for (let turn = 0; turn < 2; turn++) {
    await bench.timeNode({ command: 'snapshot' });
    await bench.database.executeAlone('vacuum analyze');
  }
}
