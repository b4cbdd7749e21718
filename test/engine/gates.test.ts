import { readFileSync } from 'node:fs';
import pg from 'pg';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { entriesOf } from '../../lib/ledger/entries.js';
import { eventsOf } from '../../lib/run/notify/events.js';
import { contractOf } from '../support/contracts.js';
import { DRIVERS, describeWithServer } from '../support/databases.js';
import { describeWithShared, SHARED } from '../support/needs.js';
import {
  type Files,
  type ProjectOptions,
  snapshotOf,
  sources,
  type TestProject,
  testProject,
} from '../support/project.js';

const byId = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
const properties = [
  { name: 'id', logicalType: 'integer', primaryKey: true },
  { name: 'total', logicalType: 'number', logicalTypeOptions: { minimum: 0 } },
];
const HISTORY = 'select id, total from analytics.orders_snapshot order by id, total';

async function shop(files: Files, driver?: ProjectOptions['driver']) {
  const project = await testProject({ files, driver });
  await project.sql('create table app.orders (id int, total numeric); insert into app.orders values (1, 10), (2, 20)');
  return project;
}

async function attempt({ cli, database }: TestProject, ...argv: string[]) {
  const { status, stdout, output } = await cli(...argv, '--json');
  const { run, nodes } = JSON.parse(stdout);
  if (!nodes) throw new Error(output);
  const entries = await entriesOf(database, run);
  return {
    status,
    output,
    entries,
    ends: Object.fromEntries(nodes.map((node) => [node.name, node.status])),
    codes: nodes.flatMap((node) => node.error?.code ?? []),
    events: eventsOf({ status: 'success' }, entries),
  };
}

describe.each(DRIVERS)('a gated source on %s', (driver) => {
  it('holds back its dependants, lets other nodes go on, and tells no values in its event', async () => {
    const project = await shop(
      {
        ...snapshotOf('orders', byId),
        ...contractOf({ name: 'orders', properties }),
        'models/other.sql': 'select 1 as one',
        'models/latest.sql': "select count(*) from {{ ref('orders_snapshot') }}",
      },
      driver,
    );
    expect((await attempt(project, 'build')).ends).toEqual({
      'app.orders': 'pass',
      orders_snapshot: 'success',
      latest: 'success',
      other: 'success',
    });

    await project.sql('update app.orders set total = total + 1; insert into app.orders values (3, -777)');
    const broken = await attempt(project, 'build');
    expect(broken.status).toBe(1);
    expect(broken.ends).toEqual({
      'app.orders': 'fail',
      orders_snapshot: 'skipped',
      latest: 'skipped',
      other: 'success',
    });
    expect(broken.output).toContain('total.minimum');
    expect(broken.output).toContain('id=3, total=-777');
    expect(broken.events).toEqual([
      {
        type: 'contract_broken',
        id: expect.any(String),
        contract: 'deal',
        version: '1.0.0',
        node: 'app.orders',
        code: 'rule_failed',
        failed: 1,
        errors: 0,
        rules: ['total.minimum'],
      },
    ]);
    expect(broken.entries.find(({ kind }) => kind === 'contract')?.details.contracts).toMatchObject([
      { rowCount: '3' },
    ]);
    expect(await project.sql(HISTORY)).toEqual([
      ['1', '10'],
      ['2', '20'],
    ]);
    expect((await attempt(project, 'snapshot', '--dry-run')).status).toBe(1);
  });

  it.each(['select * from', 'select distinct on (id) * from'])(
    'goes on with a snapshot whose key cannot repeat, under a watermark: %s',
    async (select) => {
      const config = {
        unique_key: 'id',
        strategy: 'timestamp',
        updated_at: 'at',
        meta: { annals: { watermark: '1h' } },
      };
      const project = await shop(
        {
          ...sources('orders'),
          ...contractOf({ name: 'orders', properties }),
          'snapshots/s.sql': `{% snapshot orders_snapshot %}{{ config(${JSON.stringify(config)}) }}
            ${select} {{ source('app', 'orders') }} -- all of it
            {% endsnapshot %}`,
        },
        driver,
      );
      await project.sql("alter table app.orders add primary key (id), add at timestamp default '2026-01-01'");
      for (const day of ['02', '03', '04']) {
        await project.sql(`update app.orders set total = ${day}, at = '2026-01-${day}' where id = 1`);
        expect((await attempt(project, 'snapshot', '--at', `2026-01-${day}`)).codes).toEqual([]);
      }
      expect(await project.sql(HISTORY)).toHaveLength(4);
    },
  );
});

describe('gates', () => {
  it('gives a missing table, another type and a rule that cannot run their own codes', async () => {
    const quality = [{ type: 'sql', query: 'select 1 / (count(*) - 1) from {object}', mustBe: 1, severity: 'warning' }];
    const project = await shop({
      ...snapshotOf('orders', byId),
      ...contractOf({ name: 'orders', properties, quality }),
    });
    const codeAfter = async (change: string) => {
      await project.sql(change);
      return (await attempt(project, 'snapshot')).codes;
    };
    expect(await codeAfter('delete from app.orders where id = 2')).toEqual(['rule_error', 'upstream_failed']);
    expect(await codeAfter('alter table app.orders alter total type text')).toEqual([
      'structure_mismatch',
      'upstream_failed',
    ]);
    expect(await codeAfter('drop table app.orders')).toEqual(['missing_table', 'upstream_failed']);
  });

  it('only warns of a lesser rule and of an undeclared column', async () => {
    const quality = [{ metric: 'rowCount', mustBeGreaterThan: 5, severity: 'Warning' }];
    const object = { name: 'orders', properties: properties.slice(0, 1), quality };
    const { ends, output, events } = await attempt(
      await shop({ ...snapshotOf('orders', byId), ...contractOf(object) }),
      'snapshot',
    );
    expect(ends).toEqual({ 'app.orders': 'warn', orders_snapshot: 'success' });
    expect(output).toMatch(/total\.declared[\s\S]*rowCount/);
    expect(events).toEqual([]);
  });

  it('checks only the sources that the selection reads, through views too', async () => {
    const project = await shop({
      ...sources('orders'),
      ...contractOf({ name: 'orders', properties }),
      'models/stg.sql': "select * from {{ source('app', 'orders') }}",
      'models/other.sql': 'select 1 as one',
      'models/none.sql': "{{ config(materialized='table') }} select * from {{ ref('stg') }} where false",
      'snapshots/s.yml': JSON.stringify({
        snapshots: [{ name: 'orders_snapshot', relation: "ref('stg')", config: byId }],
      }),
    });
    await project.annals('build');
    await project.sql('insert into app.orders values (3, -1)');
    expect((await attempt(project, 'run', '-s', 'other')).ends).toEqual({ other: 'success' });
    expect((await attempt(project, 'snapshot')).ends).toEqual({ 'app.orders': 'fail', orders_snapshot: 'skipped' });
  });

  it.each(['table', 'view', 'incremental'])(
    'takes back the write of a %s that breaks its contract',
    async (materialized) => {
      const model = (filter: string) => ({
        'models/sales.sql': `{{ config(materialized='${materialized}', unique_key='id') }} select id, ${filter} as total from app.orders`,
      });
      const project = await shop({
        ...model('total'),
        ...contractOf({ name: 'sales', properties }),
        'models/after.sql': "select 1 as one from {{ ref('sales') }}",
      });
      await project.annals('run');
      project.write(model('-total'));
      const { ends, events } = await attempt(project, 'run');
      expect(ends).toEqual({ sales: 'error', after: 'skipped' });
      expect(events).toMatchObject([{ type: 'contract_broken', node: 'sales' }]);
      expect(await project.sql('select sum(total) from analytics.sales')).toEqual([['30']]);
    },
  );

  it('checks a table as its post-hooks leave it, and a seed', async () => {
    const project = await shop({
      'models/sales.sql': `{{ config(materialized='table', post_hook='alter table {{ this }} add total numeric default -1') }} select 1 as id`,
      'seeds/prices.csv': 'id,total\n1,5\n1,6\n',
      ...contractOf([
        { name: 'sales', properties },
        { name: 'prices', properties },
      ]),
    });
    const { events } = await attempt(project, 'build');
    expect(events.map(({ rules }) => rules).sort()).toEqual([['primaryKey'], ['total.minimum']]);
    expect(await project.sql("select to_regclass('analytics.sales'), to_regclass('analytics.prices')")).toEqual([
      [null, null],
    ]);
  });

  it('checks a table that was built before its contract, when a snapshot reads it', async () => {
    const project = await shop({
      'models/sales.sql': "{{ config(materialized='table') }} select 1 as id, -1 as total",
      'snapshots/s.yml': JSON.stringify({ snapshots: [{ name: 'kept', relation: "ref('sales')", config: byId }] }),
    });
    await project.annals('run');
    project.write(contractOf({ name: 'sales', properties }));
    expect((await attempt(project, 'snapshot')).ends).toEqual({ sales: 'fail', kept: 'skipped' });
  });

  it.each([{}, { dbt_valid_to_current: "'9999-12-31'::timestamp", hard_deletes: 'new_record' }])(
    "holds a snapshot's current versions to its contract, with %j",
    async (config) => {
      const quality = [
        { type: 'sql', query: 'select count(*) from {schema}.{table} where {table}.total > 0', mustBe: 2 },
      ];
      const object = {
        name: 'orders_snapshot',
        properties,
        quality,
        customProperties: [{ property: 'strict', value: true }],
      };
      const project = await shop({ ...snapshotOf('orders', { ...byId, ...config }), ...contractOf(object) });
      await project.annals('snapshot');
      await project.sql('update app.orders set total = 11 where id = 1');
      await project.annals('snapshot');
      await project.sql('update app.orders set total = -1 where id = 1');
      expect((await attempt(project, 'snapshot')).codes).toEqual(['rule_failed']);
      expect(await project.sql(HISTORY)).toHaveLength(3);
      expect(await project.sql('select count(*) from annals.batches')).toEqual([['2']]);
    },
  );

  it('guards a history model, whose columns may change, and the report of a view', async () => {
    const config = "materialized='incremental', full_refresh=false, on_schema_change='append_new_columns'";
    const project = await shop({
      ...sources('orders'),
      'models/log.sql': `{{ config(${config}) }} select * from {{ source('app', 'orders') }}`,
      'models/sales.sql': "select id, total from {{ source('app', 'orders') }}",
      'annals.yml': 'reports:\n  takings: {model: sales, period: [id]}\n',
      ...contractOf([
        { name: 'orders', properties },
        { name: 'log', quality: [{ metric: 'rowCount', mustBeLessThan: 5 }] },
      ]),
    });
    await project.annals('run');
    await project.sql('alter table app.orders add note text');
    await project.annals('run');
    expect((await attempt(project, 'run')).ends).toMatchObject({ log: 'error', takings: 'success' });
    expect(await project.sql('select count(*) from analytics.log')).toEqual([['4']]);

    const spoil = "{{ config(post_hook='update app.orders set total = -1') }}";
    project.write({ 'models/sales.sql': `${spoil} select id, total from {{ source('app', 'orders') }}` });
    const { ends, codes } = await attempt(project, 'run', '--exclude', 'log');
    expect([ends, codes]).toEqual([{ 'app.orders': 'warn', sales: 'success', takings: 'error' }, ['rule_failed']]);
  });

  it('builds the parent of a relationship before it checks the child', async () => {
    const table = (query: string) => `{{ config(materialized='table') }} ${query}`;
    const project = await shop({
      'models/a_lines.sql': table('select 7 as parent'),
      'models/z_heads.sql': `{{ config(schema='other') }} ${table('select 7 as id')}`,
      ...contractOf([
        { name: 'a_lines', properties: [{ name: 'parent', relationships: [{ to: 'z_heads.id' }] }] },
        { name: 'z_heads', properties: [{ name: 'id' }] },
      ]),
    });
    expect((await attempt(project, 'build', '--threads', '1')).ends).toEqual({
      z_heads: 'success',
      a_lines: 'success',
    });
  });

  it('keeps each text of a contract that ran, announces a change once, and restores them', async () => {
    const project = await shop({ ...snapshotOf('orders', byId), ...contractOf({ name: 'orders', properties }) });
    const eventsAfter = async (files: Files) => {
      project.write(files);
      return (await attempt(project, 'snapshot')).events;
    };
    const [[file, first]] = Object.entries(contractOf({ name: 'orders', properties }));
    expect(await eventsAfter({})).toEqual([]);
    expect(await eventsAfter({ [file]: `# Only a comment.\n${first}` })).toEqual([]);
    expect(await eventsAfter(contractOf({ name: 'orders', properties }, { version: '1.1.0' }))).toMatchObject([
      { type: 'contract_changed', contract: 'deal', version: '1.1.0', previous: '1.0.0' },
    ]);
    expect(await eventsAfter({})).toEqual([]);
    const KEPT = 'select number, version, body from annals.contracts order by number';
    const kept = await project.sql(KEPT);
    expect(kept).toMatchObject([
      ['1', '1.0.0', first],
      ['2', '1.1.0', expect.any(String)],
    ]);
    await project.annals('verify');
    await project.sql('drop schema annals, analytics cascade');
    await project.annals('restore');
    expect(await project.sql(KEPT)).toEqual(kept);
  });

  it('takes a change of a referred file for a change, and none in a text that 0.1.0 kept', async () => {
    const dcs = (id: string, rest: string) =>
      `dataContractSpecification: 1.1.0\nid: ${id}\ninfo: {version: 1.0.0}\nquality: {type: SodaCL, specification: ${rest}}`;
    const texts = {
      inline: dcs('inline', '{checks for orders: [row_count > 0]}'),
      split: dcs('split', '{$ref: checks.yml}'),
    };
    const project = await shop({
      ...snapshotOf('orders', byId),
      'contracts/inline.yml': `# A comment that came later.\n${texts.inline}`,
      'contracts/split.yml': texts.split,
      'contracts/checks.yml': 'checks for orders: [row_count > 0]',
    });
    await project.annals('snapshot');
    for (const [id, text] of Object.entries(texts)) {
      await project.sql(`update annals.contracts set digest = 'of 0.1.0', body = $$${text}$$ where contract = '${id}'`);
    }
    expect((await attempt(project, 'snapshot')).events).toEqual([]);
    project.write({ 'contracts/checks.yml': 'checks for orders: [row_count < 99]' });
    expect((await attempt(project, 'snapshot')).events).toMatchObject([
      { type: 'contract_changed', contract: 'split' },
    ]);
    expect(
      await project.sql("select contract, (body like '%< 99%')::text from annals.contracts order by 1, number"),
    ).toMatchObject([
      ['inline', 'false'],
      ['split', 'false'],
      ['split', 'false'],
      ['split', 'true'],
    ]);
  });

  it('refuses a project with a bad or ambiguous contract, and says when one gates nothing', async () => {
    const project = await shop({ ...sources('orders'), ...contractOf({ name: 'orders', propertys: [] }) });
    const bad = await project.cli('build');
    expect(bad.status).toBe(2);
    expect(bad.stderr).toMatch(/contracts\/deal.odcs.yaml:10: .*Did you mean properties/);
    project.write(contractOf({ name: 'order', properties }));
    expect((await project.cli('contract', 'lint')).stdout).toMatch(/error: .*Did you mean orders/);
    for (const physicalName of ['order', 'Or_ders', 'public.orders', 'tbl_1']) {
      project.write(contractOf({ name: 'orders', physicalName, properties }));
      expect((await project.cli('build')).stderr).toMatch(/gates nothing. Did you mean orders/);
    }
    project.write(contractOf([{ name: 'APP.Orders', properties }, { name: 'orders2' }, { name: 'invoices' }]));
    const { status, stdout } = await project.cli('build');
    expect([status, stdout.match(/\w+(?= is no source)/g)]).toEqual([0, ['orders2', 'invoices']]);
    project.write({ ...contractOf({ name: 'orders', properties }), 'models/orders.sql': 'select 1 as one' });
    expect((await project.cli('build')).stderr).toContain('orders may be app.orders or analytics.orders');
    project.write(contractOf({ name: 'orders', physicalName: 'app.orders', properties }));
    expect((await attempt(project, 'build')).ends).toEqual({ 'app.orders': 'pass', orders: 'success' });
  });
});

describeWithServer('a writer beside a gated run', () => {
  /** Runs the snapshot until it waits for lock 7, commits a bad row, and lets it go on. */
  async function withBadRowMeanwhile(files: Files, setup = 'select 1') {
    const project = await shop(files, 'pg');
    await project.sql(setup);
    await project.annals('run');
    const writer = new pg.Client(project.url);
    await writer.connect();
    onTestFinished(() => writer.end());
    await writer.query('select pg_advisory_lock(7)');
    const running = attempt(project, 'snapshot');
    const WAITING = `
      select from pg_locks join pg_database on pg_database.oid = database
      where datname = current_database() and locktype = 'advisory' and objid = 7 and not granted`;
    await vi.waitUntil(async () => (await writer.query(WAITING)).rowCount, { timeout: 20_000 });
    await writer.query('insert into app.orders values (3, -1); select pg_advisory_unlock(7)');
    return { project, ...(await running) };
  }
  const viaView = (config: object) => ({
    ...sources('orders'),
    'models/stg.sql': "select * from {{ source('app', 'orders') }}",
    'snapshots/s.yml': JSON.stringify({
      snapshots: [{ name: 'orders_snapshot', relation: "ref('stg')", config: { ...byId, ...config } }],
    }),
  });

  it('cannot slip a row in after the gate has passed', async () => {
    const { ends, codes, project } = await withBadRowMeanwhile({
      ...viaView({ pre_hook: 'select pg_advisory_xact_lock(7)' }),
      ...contractOf({ name: 'orders', properties }),
    });
    expect(ends).toEqual({ 'app.orders': 'pass', orders_snapshot: 'error' });
    expect(codes).toEqual(['rule_failed']);
    expect(await project.sql("select to_regclass('analytics.orders_snapshot')")).toEqual([[null]]);
  });

  it('is not held up during the checks, and its row is neither checked nor loaded', async () => {
    const pause =
      "select case when current_setting('app.loading', true) = 'yes' then length(pg_advisory_xact_lock(7)::text) else 0 end";
    const quality = [pause, 'select count(*) from orders where total < 0'].map((query) => ({
      type: 'sql',
      query,
      mustBe: 0,
    }));
    const { ends, project } = await withBadRowMeanwhile({
      ...viaView({ pre_hook: "set local app.loading = 'yes'" }),
      ...contractOf({ name: 'orders', properties, quality }),
    });
    expect(ends).toEqual({ 'app.orders': 'pass', orders_snapshot: 'success' });
    expect(await project.sql(HISTORY)).toHaveLength(2);
  });
});

describeWithShared('the S&P 500 files', () => {
  const validValues = [
    ...['Communication Services', 'Consumer Discretionary', 'Consumer Staples', 'Energy', 'Financials', 'Health Care'],
    ...['Industrials', 'Information Technology', 'Materials', 'Real Estate', 'Utilities'],
  ];
  const known = { id: 'known_sector', metric: 'invalidValues', arguments: { validValues }, mustBe: 0 };
  const files = {
    ...snapshotOf('companies', { unique_key: '"Symbol"', strategy: 'check', check_cols: ['"Sector"'] }),
    ...contractOf({
      name: 'companies',
      properties: [
        { name: 'Symbol', logicalType: 'string', primaryKey: true },
        { name: 'Sector', logicalType: 'string', required: true, quality: [known] },
      ],
    }),
  };
  const path = (day: string) => `${SHARED}/datasets/sp500/${day}.csv`;
  const SECTORS = 'select count(distinct "Sector") from analytics.companies_snapshot';

  it('holds back 2023-03-07, when Sector came to mean the sub-industry, and lets its neighbours through', async () => {
    const project = await testProject({
      files: { ...files, 'dbt_project.yml': 'name: shop\nseeds: {+quote_columns: true}\n' },
    });
    const ends = [];
    for (const day of ['2021-10-06', '2022-12-24', '2023-03-07', '2023-04-13']) {
      project.write({ 'seeds/delivery.csv': readFileSync(path(day), 'utf8').replace('GICS Sector', 'Sector') });
      await project.annals('seed', '--full-refresh', '--at', day);
      await project.sql(
        'drop table if exists app.companies; create table app.companies as select "Symbol", "Sector" from analytics.delivery',
      );
      const { ends: ended, events } = await attempt(project, 'snapshot', '--at', day);
      ends.push([ended.companies_snapshot, ...events.flatMap(({ rules }) => rules)]);
    }
    expect(ends).toEqual([['success'], ['success'], ['skipped', 'known_sector'], ['success']]);
    expect(await project.sql(SECTORS)).toEqual([['11']]);
  });

  it('holds that extract back from a backfill too', async () => {
    const project = await testProject({ files });
    const { status, output } = await project.cli(
      'backfill',
      'companies_snapshot',
      path('2022-12-24'),
      path('2023-03-07'),
    );
    expect(status).toBe(1);
    expect(output).toContain('known_sector');
    expect(await project.sql(SECTORS)).toEqual([['11']]);
  });
});
