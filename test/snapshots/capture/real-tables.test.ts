import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { findPostgres } from '../../support/servers.js';
import { captured, ITEMS, LOGS, set, TRIGGERS } from './captured.js';

const alter = (what: string) => `alter table app.items ${what}`;
const REFILL = "insert into app.items (id, v) values (1, 'c'), (2, 'a')";
const DROP_TRIGGER = `do $$ begin execute (
  select format('drop trigger %I on app.items', tgname) from pg_trigger where tgrelid = 'app.items'::regclass); end $$`;

/** Each comes between the states b and d of key 1, and gives it the state c, which is recorded or missed. */
const EVENTS: [scripts: string[], says: string, states: string][] = [
  [[alter("add later text default 'x'"), set('c')], 'columns of its source changed', 'b c d'],
  [[alter('drop spare'), set('c')], 'columns of its source changed', 'b c d'],
  [[alter('rename later to renamed'), set('c')], 'columns of its source changed', 'b c d'],
  [[alter('alter id type bigint'), set('c')], 'columns of its source changed', 'b c d'],
  [[alter('drop renamed, add again text'), set('c')], '3 transactions', 'd'],
  [['truncate app.items', REFILL], 'truncated or rewritten', 'b c d'],
  [['cluster app.items using items_pkey', set('c')], 'truncated or rewritten', 'b c d'],
  [[alter('disable trigger user'), set('c'), alter('enable trigger user')], 'missing or disabled', 'b d'],
  [[DROP_TRIGGER, set('c')], 'missing or disabled', 'b d'],
  [['drop table app.items', 'create table app.items (id bigint primary key, v text)', REFILL], 'another table', 'b d'],
  [
    [
      alter('rename to old'),
      'create table app.items (like app.old including all)',
      REFILL,
      "update app.old set v = 'never'",
    ],
    'another table',
    'd',
  ],
];

it('reads the whole source after what happens to its table, says so, and goes back to the log', async () => {
  const { run, history, readWhole, sql } = await captured({
    source:
      "create table app.items (id int primary key, spare text, v text); insert into app.items values (1, 's', 'a'), (2, 's', 'a')",
    query: 'select id, v from $items',
  });
  let expected = 'a';
  for (const [scripts, says, states] of EVENTS) {
    const warnings = await run(set('b'), ...scripts, set('d'));
    expect(warnings, scripts[0]).toMatch(new RegExp(`${says}.*read the whole source`));
    expected += ` ${states}`;
    expect(await history(), scripts[0]).toEqual({ 1: expected, 2: 'a' });
    await run(set('e'), set('a'));
    expected += ' e a';
  }
  expect([await run(set('f'), set('g')), await readWhole()]).toEqual(['', false]);
  expect(await history()).toEqual({ 1: `${expected} f g`, 2: 'a' });
  expect(await sql(TRIGGERS)).toEqual([['1']]);
});

it('makes no version for a new column, and reads no old text as a new type', async () => {
  const { run, history } = await captured({ source: `${ITEMS}; alter table app.items add at timestamp` });
  await run(set('b'), alter("add w int default 7, add tags text[] default '{p,q}'"), set('c'));
  expect(await history('v, w, tags')).toEqual({ 1: 'a b7{p,q} c7{p,q}', 2: 'a7{p,q}' });

  const retype = alter("alter at type timestamptz using at at time zone 'Asia/Tokyo'");
  expect(await run("update app.items set at = '2025-01-01' where id = 1", retype)).toContain('1 transaction');
  expect(await history('at')).toEqual({ 1: '   2024-12-31 15:00:00+00', 2: '' });
});

it('follows rows through partitions, whatever the order of their columns', async () => {
  const { run, history, readWhole } = await captured({
    source: `
      create table app.items (id int primary key, v text) partition by range (id);
      create table app.low partition of app.items for values from (0) to (10);
      create table app.high (v text, id int not null);
      alter table app.items attach partition app.high for values from (10) to (20);
      insert into app.items values (1, 'a'), (11, 'a')`,
  });
  await run("update app.high set v = 'b'", 'update app.items set id = 12 where id = 1', set('c', 11));
  expect([await history(), await readWhole()]).toEqual([{ 1: 'a.', 11: 'a b c', 12: 'a' }, false]);

  const warnings = await run(
    set('d', 11),
    alter('detach partition app.high'),
    "update app.high set v = 'never'",
    "create table app.top (id int not null, v text); insert into app.top values (21, 'a')",
    alter('attach partition app.top for values from (20) to (30)'),
    set('b', 21),
    set('c', 21),
  );
  expect(warnings).toContain('partition');
  expect(await history()).toEqual({ 1: 'a.', 11: 'a b c d.', 12: 'a.', 21: 'b c' });
});

it('captures the children of a table, and writes in replica mode', async () => {
  const { run, history, asSuperuser } = await captured({
    source: `${ITEMS}; create table app.child (own int) inherits (app.items); insert into app.child values (3, 'a', 1)`,
  });
  await asSuperuser(`set local session_replication_role = replica; ${set('b')}`);
  await run(set('c'), set('b', 3), set('c', 3));
  expect(await history()).toEqual({ 1: 'a b c', 2: 'a', 3: 'a b c' });
});

it('computes a virtual column, which a trigger does not get', async () => {
  const { run, history } = await captured({
    driver: 'pglite',
    source: `${ITEMS}; alter table app.items add loud text generated always as (upper(v)) virtual`,
  });
  await run(set('b'), set('c'));
  expect(await history('loud')).toEqual({ 1: 'A B C', 2: 'A' });
});

it("never fails the application's write, whatever happens to the log", async () => {
  const { run, history, sql, readWhole } = await captured();
  const [[log]] = await sql(LOGS);
  const breakages = [
    [`alter table ${log} add constraint broken check (false)`, `alter table ${log} drop constraint broken`],
    [`revoke all on ${log} from current_user`, 'select'],
    ['alter schema annals rename to aside', 'alter schema aside rename to annals'],
    [`drop table ${log}`, 'select'],
  ];
  for (const [index, [damage, repair]] of breakages.entries()) {
    expect(await run(damage, set(`v${index}`), repair), damage).toContain('read the whole source');
  }
  await run(set('b'), set('c'));
  expect([await history(), await readWhole()]).toEqual([{ 1: 'a v0 v1 v2 v3 b c', 2: 'a' }, false]);
  await sql(`drop schema annals cascade; ${set('d')}`);
  expect(await sql(TRIGGERS)).toEqual([['0']]);
});

it("leaves the writer's lastval() alone, whether or not it can log", async () => {
  const { sql } = await captured({ source: 'create table app.items (id serial primary key, v text)' });
  await sql("select setval('app.items_id_seq', 70)");
  const insert = "insert into app.items (v) values ('a'); select lastval()";
  expect(await sql(insert)).toEqual([['71']]);
  await sql(`drop table ${(await sql(LOGS))[0][0]}`);
  expect(await sql(insert)).toEqual([['72']]);
});

it('goes by the order of the writes where the clock stepped back', async () => {
  const { run, history, sql } = await captured();
  await sql(
    `alter table ${(await sql(LOGS))[0][0]} alter written_at set default to_timestamp(4e9 - extract(epoch from now()))`,
  );
  await run();
  await run(set('b'), set('c'), set('d'));
  expect(await history()).toEqual({ 1: 'a b c d', 2: 'a' });
});

it('compares all of an unlogged table, which a crash empties without a write', async () => {
  const { run, history, readWhole } = await captured({ source: ITEMS.replace('table', 'unlogged table') });
  await run(set('b'), set('c'));
  expect([await history(), await readWhole()]).toEqual([{ 1: 'a b c', 2: 'a' }, true]);
});

describeWithServer('a dump', () => {
  const program = (name: string) => join(findPostgres() ?? '', name);

  it('keeps the backlog, although its transaction ids and oids mean nothing any more', async () => {
    const { commit, run, history, sql, url } = await captured({ driver: 'pg' });
    await commit(set('b'), set('c'));
    // As if from a server that had come further.
    await sql(
      `update ${(await sql(LOGS))[0][0]} set transaction_id = (transaction_id::text::bigint + 1e9)::text::xid8`,
    );
    const dump = execFileSync(program('pg_dump'), ['--no-owner', '--no-acl', url], { encoding: 'utf8' });
    await sql('drop schema annals, analytics, app cascade');
    execFileSync(program('psql'), ['--quiet', '--set=ON_ERROR_STOP=1', url], { input: dump });

    expect(await run(set('d'), set('e'))).toContain('restored');
    await run(set('f'), set('g'));
    expect(await history()).toEqual({ 1: 'a b c d e f g', 2: 'a' });
  });
});
