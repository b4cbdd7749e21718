import { describe, expect, it } from 'vitest';
import { explain, ledgerApprovals, loadProject, openArchive, openSession } from '../../../lib/index.js';
import { bareCli } from '../../support/bare-cli.js';
import { describeWithServer } from '../../support/databases.js';
import { BY_REGION, ordersProject } from './orders-project.js';

/** Each cause on a line: its row, what changed, and its effects. */
function summary({ causes }): string[] {
  return causes.map(({ input, key, change, rows, columns, effects }) =>
    [
      `${input} ${key ? Object.values(key) : rows} ${change}`,
      columns.map(({ column, from, to }) => `${column} ${from}>${to}`).join(', '),
      effects.map((one) => `${Object.values(one.key)} ${one.change ?? `${one.from}>${one.to}`}`).join(', '),
    ].join(' | '),
  );
}

const CHANGES = `
  update app.orders set amount = 130, status = 'paid' where id = 1;
  update app.orders set status = 'paid' where id = 2;
  delete from app.orders where id = 3;
  insert into app.orders values (5, 2, 'jan', 11, 'open'), (6, 1, 'feb', 900, 'open');
  update app.customers set email = 'new@example.com' where id = 2`;

const MANY_ROWS = (count: number) => `
  insert into app.customers values (1, 'EU', 'ann@example.com');
  insert into app.orders select n, 1, 'jan', 10, 'open' from generate_series(1, ${count}) as n`;

describe('the causes of a change', () => {
  it.each(['pglite', 'data-api'] as const)(
    'are the rows and columns that moved the period, largest first (%s)',
    async (driver) => {
      const { build, explain, cli } = await ordersProject({ driver });
      await build(CHANGES, BY_REGION.replace('amount', 'amount - 1'));
      const explanation = await explain();
      expect(summary(explanation)).toEqual([
        'app.orders 3 removed | customer_id 1>null, month jan>null, amount 50>null | EU -50',
        'app.orders 1 changed | amount 100>130 | EU 30',
        'app.orders 5 added | customer_id null>2, month null>jan, amount null>11 | US 11',
      ]);
      expect(explanation).toMatchObject({
        changes: [{ data: '-20' }, { data: '11' }],
        search: { changedRows: 6, rowByRow: true, pastBudget: false },
      });
      const { stdout } = await cli('explain', 'revenue', 'jan');
      expect(stdout).toMatch(/Data: 3 causes among 6 changed rows\n.*id=1 +amount: 100 → 130 +EU +revenue +\+30\n/s);
      expect(stdout + JSON.stringify(explanation)).not.toMatch(/example\.com|paid|900/);
    },
  );

  it('follow a dimension row from one line to another, and back', async () => {
    const { build, explain } = await ordersProject({ kind: 'snapshot' });
    await build("update app.customers set region = null, email = 'new@example.com' where id = 1");
    expect(summary(await explain())).toEqual(['customers_snapshot 1 changed | region EU>null | EU -150,  150']);
    expect(summary(await explain('--from', '2', '--to', '1'))).toEqual([
      'customers_snapshot 1 changed | region null>EU | EU 150,  -150',
    ]);
  });

  it('of an input without a key are whole rows, and a change of an unread column is none', async () => {
    const { build, explain } = await ordersProject({ kind: 'bag' });
    await build(`${CHANGES}; insert into app.orders select * from app.orders where id = 2`);
    expect(summary(await explain())).toEqual([
      'app.orders  added | customer_id null>2, month null>jan, amount null>200 | US 200',
      'app.orders  added | customer_id null>1, month null>jan, amount null>130 | EU 130',
      'app.orders  removed | customer_id 1>null, month jan>null, amount 100>null | EU -100',
      'app.orders  removed | customer_id 1>null, month jan>null, amount 50>null | EU -50',
      'app.orders  added | customer_id null>2, month null>jan, amount null>11 | US 11',
    ]);
  });

  it('of an input without a key leave out an update that the logic reads to no effect', async () => {
    const { build, explain } = await ordersProject({
      kind: 'bag',
      query: BY_REGION.replace('group', "where status <> 'void' group"),
      rows: MANY_ROWS(2000),
    });
    await build("update app.orders set status = case id when 77 then 'void' else 'paid' end");
    const explanation = await explain();
    expect(summary(explanation)).toEqual([
      'app.orders  removed | customer_id 1>null, month jan>null, amount 10>null, status open>null | EU -10',
    ]);
    expect(explanation.search.reruns).toBeLessThan(30);
  });

  it('leave out a column that the logic reads to no effect, also past the budget', async () => {
    const { build, explain } = await ordersProject({ query: BY_REGION.replace('group', "where email <> '' group") });
    await build("update app.customers set region = 'UK', email = 'new@example.com' where id = 1");
    expect(summary(await explain())).toEqual(['app.customers 1 changed | region EU>UK | EU -150, UK 150']);
    const untried = await explain('--max-reruns', '0');
    expect(summary(untried)).toEqual(['app.customers 1 changed |  | EU -150, UK 150']);
    expect(untried.search.pastBudget).toBe(true);
  });

  it('include rows that cancel each other, and effects on words', async () => {
    const { build, explain } = await ordersProject({
      query: BY_REGION.replace('as revenue', 'as revenue, max(status) as status'),
    });
    await build(`
      update app.orders set month = 'feb' where id = 3; insert into app.orders values (7, 1, 'jan', 50, 'open');
      update app.orders set status = 'paid' where id = 2`);
    expect(summary(await explain()).map((line) => line.replace(/\|.*\|/, '|'))).toEqual([
      'app.orders 3 changed | EU -50',
      'app.orders 7 added | EU 50',
      'app.orders 2 changed | US open>paid',
    ]);
  });

  it('join rows between which the logic fails, also where an error ends the transaction', async () => {
    const { build, explain } = await ordersProject({
      driver: 'data-api',
      query: "select month, 'all' as region, 600 / sum(amount) as revenue from orders group by 1",
      rows: "insert into app.orders values (1, 1, 'jan', 10, 'open'), (2, 1, 'jan', 0, 'open')",
    });
    await build('update app.orders set amount = case id when 1 then 0 else 20 end');
    expect((await explain()).causes).toMatchObject([
      { change: 'joined', rows: 2, ends: [{ key: { id: '1' } }, { key: { id: '2' } }], effects: [{ change: '-30' }] },
    ]);
  });

  it('are not sought where the old logic fails on the new data', async () => {
    const query = (divisor: string) => `select month, id as region, 600 / ${divisor} as revenue from orders`;
    const { build, explain } = await ordersProject({ query: query('amount') });
    await build('update app.orders set amount = 0 where id = 1', query('nullif(amount, 0)'));
    expect(await explain()).toMatchObject({
      changes: [{ from: '6', to: null, data: null }],
      obstacles: [{ message: expect.stringContaining('fails on the data of version 2: division by zero') }],
      causes: [],
    });
  });

  it.each(['snapshot', 'tracked'] as const)('blame a wider type for its own part (%s)', async (kind) => {
    const { build, explain } = await ordersProject({ kind, query: BY_REGION.replace('amount', 'amount / 40') });
    await build('alter table app.orders alter amount type numeric; update app.orders set amount = 240 where id = 2');
    const { causes } = await explain();
    expect(causes.map(({ change, effects }) => [change, Number(effects[0].change)])).toEqual([
      ['changed', 1],
      ['retyped', 0.75],
    ]);
    expect(causes[1].columns).toEqual([{ column: 'amount', from: 'integer', to: 'numeric' }]);
  });

  it('leave an edited seed to the logic', async () => {
    const { build, explain, write } = await ordersProject({
      query: `select month, region, sum(amount * rate) as revenue
        from orders join customers on customers.id = customer_id join {{ ref('rates') }} using (region) group by 1, 2`,
      files: { 'seeds/rates.csv': 'region,rate\nEU,2\nUS,1\n' },
    });
    write({ 'seeds/rates.csv': 'region,rate\nEU,3\nUS,1\n' });
    await build('update app.orders set amount = 101 where id = 1');
    const explanation = await explain();
    expect(summary(explanation)).toEqual(['app.orders 1 changed | amount 100>101 | EU 2']);
    expect(explanation).toMatchObject({ changes: [{ data: '2', logic: '151' }], logic: [{ name: 'rates' }] });
  });

  it('stay the same when an input gains a column and loses its key', async () => {
    const { build, explain } = await ordersProject();
    await build(`
      alter table app.orders add note text default 'secret', drop constraint orders_pkey;
      insert into app.orders values (1, 1, 'jan', 5, 'open')`);
    expect(summary(await explain())).toEqual([
      'app.orders  added | customer_id null>1, month null>jan, amount null>5 | EU 5',
    ]);
  });
});

describeWithServer('a login that may write no table', () => {
  it('gets the causes', async () => {
    const { build, name, url = '', root, asSuperuser } = await ordersProject();
    await build(CHANGES);
    const reader = `${name}_reader`;
    await asSuperuser(`create role ${reader} login password 'x' in role pg_read_all_data`);
    try {
      const login = Object.assign(new URL(url), { username: reader, password: 'x' }).href;
      const cli = bareCli({ cwd: root, env: { HOME: root } });
      expect((await cli('explain', 'revenue', 'jan', '--db', login)).output).toContain('3 causes among 6');
    } finally {
      await asSuperuser(`drop role ${reader}`);
    }
  });
});

describe('the search', () => {
  it('finds 5 causes among 10,000 changed rows of the period in fewer than 70 reruns', async () => {
    const { build, explain } = await ordersProject({
      query: "select month, 'all' as region, sum(amount / 10) as revenue from orders group by 1",
      rows: MANY_ROWS(10_000),
    });
    const moved = ['9999', '7717', '5003', '2801', '13'];
    await build(`update app.orders set amount = case when id in (${moved}) then 10 * id else 11 end`);
    const { causes, search } = await explain();
    expect(causes.map(({ key }) => key.id)).toEqual(moved);
    expect(search).toMatchObject({ changedRows: 10_000, rowByRow: false, pastBudget: false });
    expect(search.reruns).toBeLessThan(70);
  });

  it('takes one rerun a cause to leave out the columns that moved nothing in any of them', async () => {
    const { build, explain } = await ordersProject({
      query: `
        select month, 'all' as region, sum(amount) as revenue from orders
        where status <> 'void' and customer_id > 0 group by 1`,
      rows: `${MANY_ROWS(5)}; insert into app.customers values (2, 'US', 'bo@example.com')`,
    });
    await build('update app.orders set amount = amount + id');
    const plain = (await explain()).search.reruns;
    await build("update app.orders set amount = amount + id, status = 'paid', customer_id = 2");
    const { causes, search } = await explain();
    expect(causes.map(({ columns }) => columns.map(({ column }) => column).join())).toEqual(Array(5).fill('amount'));
    expect(search.reruns - plain).toBe(2 + 4);
  });

  it('gives a group past its budget, says so, and tells its progress', async () => {
    const { build, cli, root, database } = await ordersProject({ rows: MANY_ROWS(300) });
    await build('update app.orders set amount = case id when 123 then 5010 else 11 end');
    const stores = { database, approvals: ledgerApprovals(database), archive: await openArchive('none', root) };
    const session = await openSession(await loadProject(root, { env: {} }), stores);
    const told: number[] = [];
    const request = { report: 'revenue', period: 'jan' };
    const { causes, search } = await explain(session, request, {
      maxReruns: 25,
      maxSeconds: 3600,
      onProgress: ({ reruns }) => told.push(reruns),
    });
    expect(causes.slice(0, 2)).toMatchObject([{ key: { id: '123' } }, { change: 'group', key: null }]);
    expect(causes.reduce((sum, { rows }) => sum + rows, 0)).toBe(300);
    expect(causes.reduce((sum, { effects }) => sum + Number(effects[0].change), 0)).toBe(5299);
    expect(search).toMatchObject({ pastBudget: true, reruns: told.at(-1) });
    expect(search?.reruns).toBeLessThanOrEqual(25);

    expect((await cli('explain', 'revenue', 'jan', '--max-seconds', '0')).stdout).toContain(
      'The budget ended after 3 reruns, so 300 rows are given as groups.',
    );
    await expect(explain(session, request, { signal: AbortSignal.abort() })).rejects.toThrow('Interrupted');
    expect(await cli('explain', 'revenue', 'jan', '--max-reruns', 'many')).toMatchObject({ status: 2 });
  });
});
