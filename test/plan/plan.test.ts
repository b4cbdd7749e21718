import { describe, expect, it } from 'vitest';
import { bareCli } from '../support/bare-cli.js';
import { DRIVERS, describeWithServer } from '../support/databases.js';
import { neighbour, waiters } from '../support/neighbours.js';
import { type Files, type ProjectOptions, snapshotOf, sources, testProject } from '../support/project.js';
import { CURRENT_SALES, salesReport, totals } from '../support/reports.js';
import { playScenario } from '../support/scenario.js';

const SALES = "{{ source('app', 'sales') }}";
const sums = (amount = 'sum(amount)', from = "{{ ref('staged') }}") =>
  totals(`select month, item, ${amount} as amount from ${from} group by 1, 2`);
const staged = (query: string, config = ''): Files => ({ 'models/staged.sql': `{{ config(${config}) }} ${query}` });

/** A report `sales` by month on the table `totals`, which reads a source through the view `staged`. It is built once. */
async function builtProject(files: Files = {}, options: ProjectOptions = {}) {
  const project = await testProject({
    ...options,
    files: {
      ...sources('sales'),
      ...staged(`select id, sales.month, item, amount from ${SALES}`),
      ...sums(),
      ...salesReport({ period: 'month', key: 'item', track: true }, { schema: 'analytics' }),
      ...files,
    },
  });
  await project.sql(`
    create table app.sales (id int primary key, month text, item text, amount int, at timestamp default '2024-01-01');
    insert into app.sales values (1, 'jan', 'tea', 10), (2, 'jan', 'jam', 20), (3, 'feb', 'tea', 30)`);
  await project.annals('build');
  const planned = async (...argv: string[]) => (await project.annals('plan', ...argv)).reports[0];

  /** Plans, builds, and requires the build to record just what was planned. Gives each change in a line. */
  const planThenBuild = async (change: Files | string, ...argv: string[]): Promise<string[]> => {
    if (typeof change === 'string') await project.sql(change);
    else project.write(change);
    const { periods } = await planned(...argv);
    const versions = async () => (await project.annals('versions', 'sales')).versions;
    const before = await versions();
    await project.annals('build', ...argv);
    const recorded = (await versions()).filter(({ batch }) => before.every((old) => old.batch !== batch));
    expect(periods.map(({ period }) => period).sort()).toEqual(recorded.map(({ period }) => period).sort());
    for (const { period, latestVersion, changes, added, removed } of periods.filter((one) => one.latestVersion)) {
      const explained = await project.annals('explain', 'sales', JSON.stringify(period), '--from', `${latestVersion}`);
      const bare = (rows) => rows.map(({ data, logic, cause, ...rest }) => rest);
      expect(explained).toMatchObject({ changes: bare(changes), added: bare(added), removed: bare(removed) });
    }
    return periods.flatMap(({ period, changes, added, removed }) => [
      ...changes.map(({ key, column, from, to }) => `${period} ${Object.values(key)} ${column} ${from}>${to}`),
      ...added.map(({ row }) => `${period} +${Object.values(row)}`),
      ...removed.map(({ row }) => `${period} -${Object.values(row)}`),
    ]);
  };
  return { ...project, planned, planThenBuild };
}

describe('annals plan', () => {
  it.each(DRIVERS)('plays its scenario on %s', (driver) => playScenario('explain/plan.json', { driver }));

  it('foretells changed, added and removed rows, columns and periods', async () => {
    const { planThenBuild } = await builtProject();
    expect(await planThenBuild(sums('sum(amount)::numeric(9, 2)'))).toEqual([]);
    expect(
      await planThenBuild(`
        update app.sales set month = 'mar' where id = 3; update app.sales set item = null where id = 2`),
    ).toEqual(['feb -tea,30', 'jan +,20.00', 'jan -jam,20', 'mar +tea,30.00']);
    expect(await planThenBuild(sums('count(*) as n, sum(amount)'))).toContain('mar tea n null>1');
  });

  it('splits a change into data and logic, and knows a return to the approved figures', async () => {
    const { write, sql, annals, cli, planned } = await builtProject();
    await annals('approve', 'sales', 'jan', '1');
    await sql('update app.sales set amount = 15 where id = 1');
    write(sums('sum(amount * 2)'));
    const { periods } = await planned();
    expect(periods.map(({ period, restated }) => `${period} ${restated}`)).toEqual(['jan true', 'feb false']);
    expect(periods[0].changes[1]).toMatchObject({ key: { item: 'tea' }, change: '20', data: '5', logic: '15' });
    expect(await cli('plan')).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/tea +amount +10 +30 +\+20 +\+5 +\+15/),
    });
    expect((await cli('plan', '--fail-on-restated')).status).toBe(1);

    await annals('build');
    expect((await planned('--fail-on-restated')).periods).toEqual([]);
    await sql('update app.sales set amount = 10 where id = 1');
    write(sums());
    expect((await planned('--fail-on-restated')).periods[0]).toMatchObject({ approved: true, restated: false });
  });

  it.each([
    { strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' },
    { strategy: 'timestamp', updated_at: 'at', hard_deletes: 'new_record' },
    { strategy: 'check', check_cols: ['item'] },
  ])('takes the next state of a snapshot with %j', async (config) => {
    const { planThenBuild, sql } = await builtProject({
      ...snapshotOf('sales', { unique_key: 'id', ...config }),
      ...staged("select * from {{ ref('sales_snapshot') }}"),
      ...sums('count(*) as versions, count(dbt_valid_to) as ended, sum(amount)'),
    });
    const changes = await planThenBuild(`
      update app.sales set amount = 11 where id = 1; delete from app.sales where id = 3;
      update app.sales set item = 'tea', at = at + '1 day' where id = 2; insert into app.sales values (4, 'feb', 'jam', 1)`);
    expect(changes).toContain('jan jam ended 0>1');
    await sql('alter table app.sales add note text default 1, alter amount type bigint');
    await planThenBuild("insert into app.sales values (3, 'feb', 'tea', 30)");
  });

  it('reads seeds from their files, and models, snapshots and reports that were never built', async () => {
    const { planThenBuild, planned, write } = await builtProject();
    const withRates = sums('sum(amount * rate)', "{{ ref('staged') }} join {{ ref('rates') }} using (item)");
    await planThenBuild({ 'seeds/rates.csv': 'item,rate\ntea,1\njam,2\n', ...withRates });
    expect(await planThenBuild({ 'seeds/rates.csv': 'item,rate\ntea,1\njam,3\n' })).toEqual(['jan jam amount 40>60']);
    const snapshot = snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all' });
    expect(await planThenBuild({ ...snapshot, ...staged(`select * from ${CURRENT_SALES}`) })).toEqual([]);

    write({ 'annals.yml': 'schema: analytics\nreports: {whole: {model: totals}}' });
    expect((await planned()).periods).toMatchObject([{ period: [], latestVersion: null, added: { length: 3 } }]);
  });

  it.each([
    "incremental_strategy='append'",
    "unique_key='id'",
    "unique_key='id', incremental_strategy='merge', merge_update_columns=['item']",
  ])('extends an incremental model with %s, or rebuilds it', async (config) => {
    const model = (amount: string) =>
      staged(
        `select id, month, item, ${amount} as amount from ${SALES}
           {% if is_incremental() %} where id >= (select max(id) from {{ this }}) {% endif %}`,
        `materialized='incremental', ${config}`,
      );
    const { planThenBuild, planned, write } = await builtProject(model('amount'));
    await planThenBuild(
      "update app.sales set amount = amount + 1, item = 'jam'; insert into app.sales values (4, 'jan', 'tea', 1)",
    );
    write(model('amount * 2'));
    expect((await planned()).warnings).toEqual([expect.stringContaining('--full-refresh')]);
    expect(await planThenBuild({}, '--full-refresh')).toContain('jan jam amount 20>64');
  });

  it('refreshes a materialized view by its old query, unless a build would make it anew', async () => {
    const view = (amount: string, from = SALES) =>
      staged(`select month, item, ${amount} as amount from ${from}`, "materialized='materialized_view'");
    const { planThenBuild, planned, write, sql } = await builtProject(view('amount'));
    await sql('update app.sales set amount = 11 where id = 1');
    write(view('amount * 2'));
    expect((await planned()).warnings).toEqual([expect.stringContaining('keeps its old query')]);
    expect(await planThenBuild({})).toEqual(['jan tea amount 10>11']);
    expect(await planThenBuild({}, '--full-refresh')).toContain('jan tea amount 11>22');
    const overView = { 'models/base.sql': `select * from ${SALES}`, ...view('amount * 3', "{{ ref('base') }}") };
    expect(await planThenBuild(overView)).toContain('jan tea amount 22>33');
  });

  it('runs the last batches of a microbatch model', async () => {
    const begin = new Date(Date.now() - 4 * 86_400_000).toISOString().slice(0, 10);
    const { planThenBuild } = await builtProject({
      'models/dated.sql': `{{ config(event_time='day') }} select *, current_date - 3 * (id % 2) as day from ${SALES}`,
      ...staged(
        "select * from {{ ref('dated') }}",
        `materialized='incremental', incremental_strategy='microbatch', unique_key='id', event_time='day', batch_size='day', begin='${begin}'`,
      ),
    });
    expect(await planThenBuild('update app.sales set amount = amount + 1')).toEqual(['jan jam amount 20>21']);
  });

  it('shows templates the planned relations, and lets them write nothing', async () => {
    const { planThenBuild, write, cli, sql } = await builtProject();
    const asked = `{% if execute %}{{ run_query('select max(amount) from ' ~ ref('staged')).rows[0][0] }}{% endif %}`;
    const last = "{% if execute %}{{ adapter.get_columns_in_relation(ref('staged'))[-1].name }}{% endif %}";
    const changes = await planThenBuild({
      ...staged(`select month, item, amount + 1 as amount, 1000 as extra from ${SALES}`),
      ...sums(`sum(${last}) + ${asked}`),
    });
    expect(changes).toContain('feb tea amount 30>1031');

    write(staged(`{% do run_query('delete from app.sales') %} select * from ${SALES}`));
    expect(await cli('plan')).toMatchObject({ status: 1, stdout: expect.stringContaining('read-only') });
    expect(await sql('select count(*) from app.sales')).toEqual([['3']]);
  });

  it('matches zoned periods in the zone of the project, and passes over the noise of floats', async () => {
    const byDay = (amount: string) =>
      totals(`select date_trunc('day', at::timestamptz) as day, ${amount} as amount from ${SALES} group by 1`);
    const report = salesReport({ period: 'day' }, { timezone: 'Asia/Tokyo' });
    const { planThenBuild } = await builtProject({ ...report, ...byDay('0.3::float8') });
    expect(await planThenBuild(byDay('0.1::float8 + 0.2'))).toEqual([]);
    expect(await planThenBuild("update app.sales set at = '2024-02-01' where id = 1")).toEqual([
      '2024-01-31 15:00:00+00 +0.30000000000000004',
    ]);
  });

  it('keeps erased people out, as a build does', async () => {
    const priced = `(select month, item, amount * coalesce(rate, 1) + (item = 'Ada Example')::int as amount
      from ${SALES} left join {{ ref('rates') }} using (item)) as priced`;
    const { annals, sql, planThenBuild } = await builtProject({
      ...snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      ...sums('sum(amount)', priced),
      'seeds/rates.csv': 'item,rate\nAda Example,2\nBo Other,3\n',
    });
    await sql(`
      insert into app.sales values (4, 'jan', 'Ada Example', 5), (5, 'feb', 'Bo Other', 7);
      insert into app.sales select id, 'mar', 'Cy Number' || id, 6 from generate_series(6, 12) as id`);
    await annals('build');
    await annals('erase', 'sales_snapshot', '4', '--columns', 'item', '--reason', 'asked', '--yes');
    expect(await planThenBuild({})).toEqual([]);
    await annals('erase', 'sales_snapshot', '5', '--delete-rows', '--reason', 'asked', '--yes');
    expect(await planThenBuild('update app.sales set amount = 6 where id > 3')).toEqual([
      expect.stringMatching(/^jan Erased-\w+ amount 11>13$/),
    ]);
  });

  it('names the file of a broken model, a repeated key, and a hook that it leaves out', async () => {
    const { write, cli } = await builtProject();
    write(staged(`select id,\n  amuont from ${SALES}`));
    expect(await cli('plan')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('models/staged.sql:2: column "amuont"'),
    });
    write(staged(`select * from ${SALES}`, "post_hook='delete from app.sales'"));
    expect((await cli('plan')).stdout).toContain('A hook of staged may change rows');
    write(totals("select month, item, amount from {{ ref('staged') }}, generate_series(1, 2)"));
    expect(await cli('plan')).toMatchObject({ status: 1, stdout: expect.stringContaining('same key (item)') });
    expect(await cli('plan', 'sale')).toMatchObject({
      status: 2,
      output: expect.stringContaining('Did you mean sales'),
    });
  });

  it("keeps users' text as text in a comment that GitHub takes", async () => {
    const { sql, cli } = await builtProject();
    await sql("insert into app.sales values (4, 'jan', E'a|b `@c`\\n<img src=x>', 1)");
    expect((await cli('plan', '--markdown')).stdout).toContain(
      '| `` a\\|b `@c` <img src=x> `` | amount |  | 1 | row added by data |',
    );
    await sql("update app.sales set item = 'a\\|b' where id = 4");
    expect((await cli('plan', '--markdown')).stdout).toContain('| ` a\\\u200b\\|b ` | amount |');
    await sql("insert into app.sales select n, n % 100, repeat('x', 100) || n, 1 from generate_series(10, 3000) as n");
    const { stdout } = await cli('plan', '--markdown');
    expect(stdout.length).toBeLessThan(65_536);
    expect(stdout).toContain('no room for');
  });

  it('does not upgrade the ledger', async () => {
    const { sql, cli } = await builtProject();
    const [[version]] = await sql('delete from annals.migrations where version = 2 returning version');
    expect(await cli('plan')).toMatchObject({ status: 2, output: expect.stringContaining('cannot upgrade') });
    await sql(`insert into annals.migrations (version, name, breaking) values (${version}, '002_describe.sql', false)`);
  });
});

describeWithServer('annals plan beside others', () => {
  it('needs only the right to select, in read-only transactions', async () => {
    const { name, url = '', root, write, asSuperuser } = await builtProject({ 'seeds/rates.csv': 'rate\n1\n' });
    const reader = `${name}_reader`;
    await asSuperuser(`
      create role ${reader} login password 'x' in role pg_read_all_data;
      alter role ${reader} set default_transaction_read_only = on;
      revoke temporary on database ${name} from public`);
    try {
      write({
        'seeds/rates.csv': 'rate\n2\n',
        ...sums('sum(amount * rate)', "{{ ref('staged') }}, {{ ref('rates') }}"),
      });
      const login = Object.assign(new URL(url), { username: reader, password: 'x' }).href;
      const { status, output } = await bareCli({ cwd: root, env: { HOME: root } })('plan', '--db', login);
      expect({ status, output }).toMatchObject({
        status: 0,
        output: expect.stringMatching(/jam +amount +20 +40 +\+20/),
      });
    } finally {
      await asSuperuser(`drop role ${reader}`);
    }
  });

  it('leaves an erased key out, and reads its snapshot as it stands for a login without the hashes', async () => {
    const {
      name,
      url = '',
      root,
      annals,
      asSuperuser,
    } = await builtProject({
      ...snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      ...sums('sum(amount)', "{{ ref('sales_snapshot') }}"),
    });
    const reader = `${name}_reader`;
    await asSuperuser(`
      create role ${reader} login password 'x';
      grant usage on schema app, annals, analytics, analytics_history to ${reader};
      grant select on all tables in schema app, annals, analytics, analytics_history to ${reader}`);
    try {
      await annals('erase', 'sales_snapshot', '1', '--only-here', '--reason', 'asked', '--yes');
      await annals('build');
      expect((await annals('plan')).reports[0].periods).toEqual([]);
      const login = Object.assign(new URL(url), { username: reader, password: 'x' }).href;
      const { status, output } = await bareCli({ cwd: root, env: { HOME: root } })('plan', '--db', login);
      expect({ status, output }).toMatchObject({
        status: 0,
        output: expect.stringContaining('may not read the hashes'),
      });
    } finally {
      await asSuperuser(`drop owned by ${reader}; drop role ${reader}`);
    }
  });

  it('gives way to a loader that needs a source, and starts again', async () => {
    const project = await builtProject();
    const holder = await neighbour(project, 'select pg_advisory_lock(7)');
    project.write(staged(`select * from ${SALES} where pg_advisory_xact_lock_shared(7)::text = ''`));
    const planning = project.planned();
    await expect.poll(() => waiters(project, "locktype = 'advisory'"), { timeout: 60_000 }).toHaveLength(1);
    await neighbour(project, "set lock_timeout = '1s'; truncate app.sales");
    await holder('select pg_advisory_unlock(7)');
    expect((await planning).periods.map(({ removed }) => removed.length)).toEqual([1, 2]);
  });
});
