// A report over a source of 1M rows: what track: true adds to a build in time and space, and what a plan takes. Builds
// are timed whole, with their copy to the archive. The first build and the plan are single runs.
import assert from 'node:assert/strict';
import { ledgerApprovals, loadProject, openArchive, plan, runProject } from '../lib/index.js';
import { changeSource, createSource, KEYS, ROUNDS } from './items.js';
import { median, timed, withWorkbench } from './workbench.js';

const CASES = [
  { name: 'not tracked', track: false, hasKey: true },
  { name: 'tracked', track: true, hasKey: true },
  { name: 'tracked, no key', track: true, hasKey: false },
];

const staging = (value: string): string => `
  select date_trunc('month', since)::date as month, category, ${value} as value from {{ source('app', 'items') }}`;

const results: Record<string, string | number>[] = [];
for (const { name, track, hasKey } of CASES) {
  await withWorkbench(async (bench) => {
    const { database, root, sql, write } = bench;
    write({
      'dbt_project.yml': 'name: bench',
      'annals.yml': `reports: {stock: {model: fct_stock, period: month, key: [category], track: ${track}}}`,
      'models/sources.yml': 'sources: [{name: app, tables: [{name: items}]}]',
      'models/stg_items.sql': staging('price * quantity'),
      'models/fct_stock.sql': `
        {{ config(materialized='table') }}
        select month, category, sum(value) as value from {{ ref('stg_items') }} group by 1, 2`,
    });
    await createSource(bench, KEYS);
    if (!hasKey) await sql('alter table app.items drop constraint items_pkey');
    const project = await loadProject(root, { env: {} });
    const stores = { database, archive: await openArchive('archive', root), approvals: ledgerApprovals(database) };
    const build = (): Promise<number> =>
      timed(async () => {
        const { nodes } = await runProject(project, stores, { command: 'build' });
        assert.ok(
          nodes.every(({ status, warnings }) => status === 'success' && warnings.length === 0),
          JSON.stringify(nodes),
        );
        assert.equal(
          nodes.some(({ kind }) => kind === 'tracked'),
          track,
        );
      });

    const first = await build();
    await database.executeAlone('vacuum analyze');
    const unchanged: number[] = [];
    const changed: number[] = [];
    for (let day = 1; day <= ROUNDS; day++) {
      await changeSource(bench, KEYS, KEYS / 100, day);
      changed.push(await build());
      unchanged.push(await build());
    }
    const [[sourceSize, trackedSize] = []] = await sql(`
      select pg_size_pretty(pg_total_relation_size('app.items')),
        pg_size_pretty(pg_total_relation_size(to_regclass('analytics_tracked.app__items')))`);

    write({ 'models/stg_items.sql': staging('price * quantity + 1') });
    const edited = await loadProject(root, { env: {} });
    const planning = await timed(async () => {
      const [report] = (await plan(edited, database)).reports;
      assert.ok(report?.periods.length, JSON.stringify(report?.error));
    });
    results.push({
      case: name,
      'first build': first,
      '1% changed': median(changed),
      unchanged: median(unchanged),
      plan: planning,
      source: sourceSize ?? '',
      'tracked table': trackedSize ?? '',
    });
  });
}
console.table(results);
console.log(
  `Whole builds of ${KEYS} rows in ms, archive included; later ones are medians of ${ROUNDS}. Sizes include indexes.`,
);
