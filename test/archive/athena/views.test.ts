import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, it, onTestFinished } from 'vitest';
import { catalogueOf } from '../../../lib/archive/athena/catalogue.js';
import { respelt } from '../../../lib/archive/athena/values.js';
import { quoteIdent, raw } from '../../../lib/database/sql.js';
import { widened } from '../../../lib/history/conversions.js';
import { findScope, type Scope } from '../../../lib/ledger/scopes.js';
import { archiveFiles, PEOPLE, peopleProject } from '../../support/archives.js';
import { snapshotOf, type TestProject, testProject } from '../../support/project.js';
import { salesProject, salesReport } from '../../support/reports.js';

async function openDuck() {
  const instance = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false', threads: '1' });
  const connection = await instance.connect();
  onTestFinished(() => {
    connection.closeSync();
    instance.closeSync();
  });
  return async (query: string) => (await connection.runAndReadAll(query)).getRowsJson();
}

/** DuckDB in Athena's place: tables have the declared columns, by name, of whatever files lie in their folder. */
async function engineOver({ database }: TestProject) {
  const scope = (await findScope(database, { project: 'shop', targetSchema: 'analytics' })) as Scope;
  const duck = await openDuck();
  const items = await catalogueOf({ database, scope });
  for (const item of items) {
    const columns = item.columns.map(({ name, type }) => `"${name}" ${type}`);
    if (item.kind === 'view') {
      await duck(`create view "${item.name}" as ${item.sql}; create or replace table declared (${columns})`);
      const described = async (name: string) => (await duck(`describe "${name}"`)).map((row) => row.slice(0, 2));
      expect(await described(item.name)).toEqual(await described('declared'));
      continue;
    }
    await duck(`create table "${item.name}" (${columns}, "$path" varchar)`);
    if (!existsSync(item.location)) continue;
    const files =
      item.kind === 'lines'
        ? `select content as line, filename from read_text('${item.location}*')`
        : `from read_parquet('${item.location}*', union_by_name = true, filename = true)`;
    await duck(`insert into "${item.name}" by name select * rename (filename as "$path") from (${files})`);
  }
  return { duck, items };
}

const sorted = (rows: readonly unknown[]) => rows.map((row) => JSON.stringify(row)).sort();

/** Compares each exact view with a relation of the database, column by column and as text. */
async function expectSameHistory(project: TestProject, relations: Record<string, string>) {
  const engine = await engineOver(project);
  for (const [view, relation] of Object.entries(relations)) {
    const names = (
      await project.sql(`
        select attname from pg_attribute
        where attrelid = '${relation}'::regclass and attnum > 0 and not attisdropped
        order by attname like 'annals%', attnum`)
    ).map(([name]) => name ?? '');
    const declared = engine.items.find(({ name }) => name === view)?.columns.map(({ name }) => name) ?? [];
    const plain = names.map((name) => name.toLowerCase().replace(/\W/g, '_'));
    expect([...declared].sort()).toEqual([...plain].sort());
    const asText = (list: string[]) => list.map((name) => `${quoteIdent(name)}::text`);
    const expected = await project.sql(`select ${asText(names)} from ${relation}`);
    expect(expected).not.toEqual([]);
    expect(sorted(await engine.duck(`select ${asText(plain)} from ${view}_exact`)), view).toEqual(sorted(expected));
  }
  return engine;
}

const CURRENT = `{{ ref('people_snapshot') }} where dbt_valid_to is null or dbt_valid_to > '9000-01-01'`;
const visitsModel = (columns: string) => ({
  'models/visits.sql': `
    {{ config(materialized='incremental', full_refresh=false, unique_key='city', incremental_strategy='delete+insert',
      on_schema_change='append_new_columns') }}
    select ${columns} from {{ source('app', 'people') }}, generate_series(1, 2)`,
});

it('gives the history that the database has, through every kind of change', { timeout: 300_000 }, async () => {
  const project = await peopleProject({
    files: {
      ...visitsModel(`city, visits, date '2024-07-01' as seen`),
      'models/totals.sql': `select E'q"\\\\' || (visits::numeric > 1) as band, sum(visits::numeric) as total from ${CURRENT} group by 1`,
      'annals.yml': JSON.stringify({
        timezone: 'Europe/Paris',
        reports: { visits: { model: 'totals', period: 'band' } },
      }),
    },
  });
  const same = (more = {}) =>
    expectSameHistory(project, { people_snapshot: 'analytics.people_snapshot', visits: 'analytics.visits', ...more });
  const configure = (config: object) => project.write(snapshotOf('people', { ...PEOPLE, ...config }));

  // Columns are added and amended, and then retyped.
  await project.build(`
    alter table app.people add "Born On" date default '1815-12-10', add score real default 1.5e7, add ok boolean,
      add paid numeric(6, 2) default 1.5;
    update app.people set ok = true, city = '' where email = 'cy@example.org'`);
  project.write(visitsModel(`city, visits, timestamptz '2024-07-01 10:00:00.123456+00' as seen, 1 as extra`));
  await project.build(`
    alter table app.people alter visits type numeric, alter "Born On" type timestamp, alter score type numeric,
      alter ok type text;
    update app.people set visits = 2.5, "Born On" = '1990-01-02 03:04:05.678901', city = 'Bergen' where city = 'Oslo'`);
  await same();

  // A rename, a marker and a column with a fill; a deletion, and a batch that is taken back.
  const later = { dbt_valid_to_current: "'9999-12-31'", hard_deletes: 'new_record' };
  configure({ ...later, meta: { annals: { renamed: { city: 'town' } } } });
  project.write(visitsModel(`town as city, visits, timestamptz '2024-07-02 10:00+00' as seen, 2 as extra`));
  await project.build(
    `alter table app.people rename city to town; delete from app.people where email = 'cy@example.org'`,
  );
  await project.build(`update app.people set visits = visits + 10, town = 'Oslo'`);
  await project.annals('undo', 'people_snapshot', '--at', project.nextDay());
  await same();
  await project.build('update app.people set visits = 7');

  // The files that an erasure withdrew are still there, and a killed writer left one that no entry names.
  const before = archiveFiles(project, /parquet$/).map((path) => [path, readFileSync(path)] as const);
  await project.annals('erase', 'people_snapshot', 'ada@example.org', '--reason', 'asked', '--yes');
  expect(before.filter(([path]) => !existsSync(path))).not.toEqual([]);
  for (const [path, content] of before) {
    writeFileSync(path, content);
    writeFileSync(path.replace(/\w{8}\.parquet$/, '00000000.parquet'), content);
  }

  const [[reportId] = []] = await project.sql(`select left(id::text, 8) from annals.tables where kind = 'report'`);
  const { duck } = await same({ [`visits_${reportId}`]: 'analytics_history.visits' });
  expect(await duck(`select count(*)::int from people_snapshot where email like 'ada%'`)).toEqual([[0]]);
  expect(
    await duck(`
      select town, born_on::text, paid::text, dbt_valid_to::text from people_snapshot
      where email like 'bob%' and annals_closed_by is null`),
  ).toEqual([['Oslo', '1990-01-02 03:04:05.678', '1.50', '9999-12-31 00:00:00']]);
  expect(await duck(`select min(recorded_at)::text, min(version) from visits_${reportId}`)).toEqual([
    ['2024-03-01 00:00:00', 1],
  ]);
});

it('drops the rows that an incremental model replaced after a retype that it cannot follow', async () => {
  const config = `materialized='incremental', full_refresh=false, unique_key='days', incremental_strategy='delete+insert'`;
  const project = await testProject({
    files: { 'models/stays.sql': `{{ config(${config}) }} select * from app.stays` },
  });
  await project.sql(`
    create table app.stays (days date[], rate float8);
    insert into app.stays values ('{2024-01-01}', 1), ('{2024-01-02}', 1), ('{2024-01-03}', 2.5)`);
  await project.annals('build');
  await project.tamper('alter table analytics.stays alter days type timestamp[], alter rate type integer');
  await project.sql(
    `alter table app.stays alter days type timestamp[]; delete from app.stays where days = '{2024-01-02}'`,
  );
  await project.annals('build');
  const { duck } = await engineOver(project);
  expect(await duck(`select regexp_extract(days, '[0-9-]+'), annals_opened_by > 1 from stays order by 1`)).toEqual([
    ['2024-01-01', true],
    ['2024-01-02', false],
    ['2024-01-03', true],
  ]);
});

it("shows a report's approvals, and with keep: day its last version of each local day", async () => {
  const project = await salesProject(
    salesReport({ period: ['month', 'item'], keep: 'day' }, { timezone: 'Asia/Tokyo' }),
  );
  const odd = 'f,"version":1,\\';
  await project.sql(`update app.sales set month = '${odd}' where month = 'feb'`);
  const build = async (at: string, change: string) => {
    await project.sql(change);
    await project.annals('build', '--at', `2024-03-01T${at}Z`);
  };
  // Tokyo's day ends at 15:00.
  for (const at of ['13:00:00', '14:00:00', '14:00:00.5', '16:00:00'])
    await build(at, 'update app.sales set amount = amount + 1');
  await project.annals('approve', 'sales', 'jan, tea', '2');
  await project.annals('approve', 'sales', 'jan, tea', '1', '--comment', '","action":"revoke"');
  await project.annals('approve', 'sales', JSON.stringify([odd, 'tea']), '2');
  await project.annals('approve', 'sales', 'jan, jam', '1');
  await project.annals('revoke', 'sales', 'jan, jam');
  const rules = { approvers: ['ann', 'bob'], quorum: 2 };
  project.write(salesReport({ period: ['month', 'item'], keep: 'day', ...rules }, { timezone: 'Asia/Tokyo' }));
  await project.annals('approve', 'sales', 'jan, tea', '3', '--by', 'ann');
  await project.annals('reject', 'sales', 'jan, tea', '4', '--by', 'ann');
  for (const by of rules.approvers)
    await project.annals('approve', 'sales', JSON.stringify([odd, 'tea']), '1', '--by', by);
  // Two periods get the same version without rows, and only one of those is approved.
  await build(
    '19:00:00',
    `delete from app.sales where item = 'jam'; insert into app.sales values (4, 'mar', 'a', 1), (5, 'mar', 'b', 1)`,
  );
  await build('20:00:00', `delete from app.sales where month = 'mar'`);
  await build('21:00:00', `insert into app.sales values (4, 'mar', 'a', 2), (5, 'mar', 'b', 2)`);
  for (const by of rules.approvers) await project.annals('approve', 'sales', 'mar, a', '2', '--by', by);

  const views = ['sales', 'sales_approved', 'sales_current'].map((name) => [name, `analytics_history.${name}`]);
  const { duck } = await expectSameHistory(project, Object.fromEntries(views));
  expect(await duck(`select item, version from sales_current where month = 'mar'`)).toEqual([['b', 3]]);
  expect(await duck(`select item, version, correct_version from sales where month = 'jan' order by 1, 2`)).toEqual([
    ['jam', 3, false],
    ['tea', 1, true],
    ['tea', 3, false],
    ['tea', 4, false],
  ]);
});

it('shows the approvals from before and after an erasure with tokens', async () => {
  const project = await peopleProject({
    files: {
      'models/visits.sql': "select email, visits from {{ ref('people_snapshot') }} where dbt_valid_to is null",
      'annals.yml': 'reports: {early: {model: visits}, late: {model: visits}}',
    },
  });
  await project.annals('approve', 'early', '1');
  await project.annals(
    'erase',
    'people_snapshot',
    'ada@example.org',
    '--columns',
    'email',
    '--reason',
    'asked',
    '--yes',
  );
  await project.annals('approve', 'late', '1');
  const { duck } = await expectSameHistory(project, {
    early: 'analytics_history.early',
    late: 'analytics_history.late',
  });
  expect(await duck('select correct_version from early union select correct_version from late')).toEqual([[true]]);
});

it('spells a retyped value as PostgreSQL does', async () => {
  const { sql } = await testProject();
  const duck = await openDuck();
  const floats = [
    '0',
    '-0.25',
    '1e6',
    '-1.2345678e6',
    '1e14',
    '1e15',
    '-1.5e20',
    '1e-5',
    '-1.25e-7',
    'NaN',
    'Infinity',
  ];
  const times = [
    '2024-01-01 00:30',
    '2024-07-01 23:59:59.999999',
    '2024-03-31 02:30',
    '2024-10-27 01:30',
    '2024-10-27 02:30',
    'infinity',
  ];
  const cases: [string, string, string[]][] = [
    ['real', 'double precision', floats],
    ['real', 'numeric', floats],
    ['double precision', 'numeric', [...floats, '1.2345678901234567e15', '1e300']],
    ['integer', 'numeric(12,2)', ['-1', '0']],
    ['numeric(12,2)', 'bigint', ['-1', '20', '1.5', '-0.49']],
    ['numeric(6,1)', 'numeric(12,3)', ['1.5', 'NaN']],
    ['numeric', 'numeric(6,1)', ['1.26', '-0.05', '0.04', '9.99']],
    ['double precision', 'integer', ['1.6', '1e6', '-2e-5']],
    ['date', 'timestamp without time zone', times],
    ['date', 'timestamp with time zone', times],
    ['timestamp without time zone', 'timestamp with time zone', times],
    ['timestamp with time zone', 'text', times.slice(0, 3)],
  ];
  for (const [from, to, values] of cases) {
    for (const timezone of to.includes('with time') ? ['UTC', 'Europe/Paris'] : ['UTC']) {
      const retype = { from, to, timezone };
      const pairs = await sql(`
        select old::text, (${widened(raw('old'), retype).text})::text from unnest('{${values}}'::${from}[]) as old`);
      const olds = pairs.map(([old]) => `('${old}')`);
      expect(await duck(`select old, ${respelt('old', retype)} from (values ${olds}) as t (old)`), to).toEqual(pairs);
    }
  }
});
