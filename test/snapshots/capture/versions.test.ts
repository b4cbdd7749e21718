import { expect, it } from 'vitest';
import { testProject } from '../../support/project.js';
import { captured, ITEMS, LOGS, set, snapshotFile } from './captured.js';

it('makes a version of each committed state, from the log alone', async () => {
  const { run, history, sql, readWhole, annals } = await captured({ isArchived: true });
  const warnings = await run(
    set('b'),
    set('a'),
    `${set('x', 2)}; ${set('y', 2)}; do $$ begin ${set('never', 2)}; raise 'back'; exception when others then end $$`,
    'delete from app.items where id = 2',
    "insert into app.items values (2, 'y')",
    "delete from app.items; insert into app.items values (1, 'a'), (2, 'y')",
    'update app.items set id = 3 where id = 1',
  );
  expect([warnings, await readWhole()]).toEqual(['', false]);
  expect(await history()).toEqual({ 1: 'a b a.', 2: 'a y. y', 3: 'a' });
  // The change of key is one transaction.
  expect(await sql('select max(dbt_valid_to) = max(dbt_valid_from) from analytics.snap')).toEqual([['true']]);
  expect(await sql(`select count(*) from ${(await sql(LOGS))[0][0]}`)).toEqual([['0']]);
  await annals('verify');
  await annals('undo', 'snap');
  await run(set('z', 2));
  expect([await history(), await readWhole()]).toEqual([{ 1: 'a.', 2: 'a z', 3: 'a' }, true]);
});

it("keeps values exact under any writer's settings, and after the application's own trigger", async () => {
  const { run, history } = await captured({
    source: `
      create table app.items (id int primary key, v text, f float8, d date, i interval, j json, b bytea);
      insert into app.items (id) values (1);
      create function app.again() returns trigger language plpgsql as
        $$ begin update app.items set v = 'again' where v = 'first'; return null; end $$;
      create trigger a_first after update on app.items for each row execute function app.again()`,
    config: { check_cols: ['v'] },
  });
  const odd = `set local extra_float_digits = -3; set local datestyle = 'SQL, DMY'; set local intervalstyle = sql_standard;
    set local bytea_output = escape;`;
  await run(
    `${odd} update app.items set v = '"(a,\\ b)', f = 0.1::float8 + 0.2, d = '2025-02-01', i = '-1 day -2 hours', j = '"\\u0000"', b = '\\x00ff'`,
    "update app.items set v = 'first', j = 'null'",
    "update app.items set v = '', j = null",
  );
  const values = '0.30000000000000004|2025-02-01|-1 days -02:00:00';
  expect(await history("concat_ws('|', v, f, d, i, j, b)")).toEqual({
    1: ` "(a,\\ b)|${values}|"\\u0000"|\\x00ff again|${values}|null|\\x00ff |${values}|\\x00ff`,
  });
});

it("calls nothing from the writer's search path", async () => {
  const named = (signature: string, type: string) =>
    `create function app.${signature} returns ${type} language plpgsql as $$ begin perform pg_catalog.nextval('app.calls'); return null; end $$`;
  const { run, history, sql } = await captured({
    source: `${ITEMS}; alter table app.items add kind regclass default 'app.items'; create sequence app.calls;
      ${named('current_setting(text)', 'text')}; ${named('starts_with(text, text)', 'boolean')};
      ${named('same(text, text)', 'boolean')}; ${named('as_text(app.items)', 'text')};
      create operator app.= (function = app.same, leftarg = text, rightarg = text);
      create operator app.<> (function = app.same, leftarg = text, rightarg = text);
      create cast (app.items as text) with function app.as_text`,
    query: 'select id, v from $items',
  });
  const path = 'set local search_path = app, pg_catalog;';
  const odd = `${path} set local datestyle = German;`;
  expect(
    await run(
      `${path} ${set('b')}`,
      `${odd} insert into app.items values (3, 'a')`,
      `${odd} delete from app.items where id = 3`,
    ),
  ).toBe('');
  expect(await history()).toEqual({ 1: 'a b', 2: 'a', 3: 'a.' });
  expect(await sql('select is_called from app.calls')).toEqual([['false']]);
});

it('follows the query, its views and the checked columns, and gives a deletion the last values', async () => {
  const { run, history, sql } = await captured({
    source: `${ITEMS}; alter table app.items add note text, add hidden text;
      create view app.others as select id, upper(v) as v, note from app.items where v <> 'out'`,
    query: 'select * from $others',
    config: { check_cols: ['v'], hard_deletes: 'new_record' },
  });
  await run(
    "update app.items set hidden = 'h'",
    set('b'),
    "update app.items set note = 'n'",
    set('out'),
    set('c'),
    set('out', 2),
  );
  expect(await history("v, note, case dbt_is_deleted when 'True' then '-' end")).toEqual({ 1: 'A B B- Cn', 2: 'A A-' });
  expect(await sql('select count(*) - count(distinct dbt_scd_id) from analytics.snap')).toEqual([['0']]);
});

it('dates versions by updated_at under the timestamp strategy, and warns of changes that left it alone', async () => {
  const { run, history } = await captured({
    source: `${ITEMS}; alter table app.items add at timestamp default '2025-01-01'`,
    config: { strategy: 'timestamp', updated_at: 'at' },
  });
  const at = (v: string, day: number) => `update app.items set v = '${v}', at = '2025-01-0${day}' where id = 1`;
  expect(await run(at('b', 3), at('behind', 2), at('same', 3), at('c', 4), set('unseen', 2))).toContain('also_check');
  expect(await history('v, extract(day from dbt_valid_from)')).toEqual({ 1: 'a1 b3 c4', 2: 'a1' });
});

it('gives the right state in the hour that a change of clocks repeats', async () => {
  const project = await testProject({ files: { ...snapshotFile(), 'annals.yml': 'timezone: Europe/Berlin' } });
  await project.sql(ITEMS);
  await project.annals('snapshot', '--at', '2024-10-26T23:00Z');
  await project.sql(set('b'));
  await project.sql(`update ${(await project.sql(LOGS))[0][0]} set written_at = '2024-10-27T00:10Z'`);
  await project.annals('snapshot', '--at', '2024-10-27T00:50Z');
  const valueAt = async (time: string) => (await project.annals('as-of', 'snap', time)).rows[0][1];
  expect([await valueAt('2024-10-27T00:05Z'), await valueAt('2024-10-27T00:15Z')]).toEqual(['a', 'b']);
});

it('keeps all versions between the clocks of two pinned runs', async () => {
  const { annals, sql } = await testProject({ files: snapshotFile() });
  await sql(ITEMS);
  await annals('snapshot', '--at', '2025-01-01');
  for (const value of ['b', 'c']) await sql(set(value));
  await annals('snapshot', '--at', '2025-01-02');
  expect(await sql('select v, dbt_valid_from from analytics.snap where id = 1 order by 2')).toEqual([
    ['a', '2025-01-01 00:00:00'],
    ['b', '2025-01-01 23:59:59.999998'],
    ['c', '2025-01-01 23:59:59.999999'],
  ]);
});

it('takes no duplicate for a change or a deletion, where the key has no unique index', async () => {
  const { run, history, commit, cli } = await captured({ source: ITEMS.replace(' primary key', '') });
  const [add, remove] = ["insert into app.items values (1, 'twin')", "delete from app.items where v = 'twin'"];
  await run(
    add,
    remove,
    "insert into app.items values (2, 'b')",
    "delete from app.items where (id, v) = (2, 'a')",
    set('c', 2),
  );
  expect(await history()).toEqual({ 1: 'a', 2: 'a b c' });

  await commit(set('d', 2), add);
  expect((await cli('snapshot')).output).toContain('duplicate');
  await run(remove, 'alter table app.items add primary key (id)', set('e', 2));
  expect(await history()).toEqual({ 1: 'a', 2: 'a b c d e' });
});

it('finds duplicates that a NULL part hides from the index, and passes over a row while it has no key', async () => {
  const { run, history, commit, cli } = await captured({
    source:
      "create table app.items (id int, part int, v text, unique (id, part)); insert into app.items values (1, null, 'a')",
    config: { unique_key: ['id', 'part'] },
  });
  await run(set('b'), "insert into app.items values (null, null, 'x')", 'update app.items set id = 2 where id is null');
  expect(await history()).toEqual({ 1: 'a b', 2: 'x' });
  await commit("insert into app.items values (1, null, 'twin')");
  expect((await cli('snapshot')).output).toContain('duplicate');
});

it('reads no row of the source, and only a few of the snapshot', async () => {
  const scanned = `create table app.scanned as
    select relname, seq_tup_read + coalesce(idx_tup_fetch, 0) as tuples from pg_stat_xact_user_tables`;
  const { run, sql, write } = await captured({
    source:
      "create table app.items (id int primary key, v text); insert into app.items select generate_series(1, 20000), 'a'",
  });
  // The session's counters may still hold some of its earlier transactions'.
  write(snapshotFile({ config: { pre_hook: scanned.replace('scanned', 'earlier'), post_hook: scanned } }));
  await run("update app.items set v = 'b' where id <= 20", 'delete from app.items where id between 11 and 30');
  const [[, ofSource], [, ofSnapshot]] = await sql(`
    select relname, scanned.tuples - earlier.tuples from app.scanned join app.earlier using (relname)
    where relname in ('items', 'snap') order by 1`);
  expect(ofSource).toBe('0');
  expect(Number(ofSnapshot)).toBeGreaterThan(30);
  expect(Number(ofSnapshot)).toBeLessThan(500);
});

it('keeps the log when a guard refuses, and in a dry run', async () => {
  const { commit, cli, annals, history } = await captured({ annals: { max_deleted: 1 } });
  await commit(set('b'), 'delete from app.items');
  expect((await cli('snapshot')).output).toContain('max_deleted');
  const { output } = await cli('snapshot', '--dry-run', '--allow-mass-delete');
  expect(output).toContain('read from the capture log, and from nothing else');
  await annals('snapshot', '--allow-mass-delete');
  expect(await history()).toEqual({ 1: 'a b.', 2: 'a.' });
});

it('leaves out a state that the query fails on, and says so', async () => {
  const { run, history } = await captured({
    source: ITEMS.replaceAll("'a'", "'1'"),
    query: 'select id, v::int from $items',
  });
  expect(await run(set('2'), set('oops'), set('3'), set('4'), set('5', 2))).toMatch(/2 transactions.*whole source/);
  expect(await history()).toEqual({ 1: '1 2 3 4', 2: '1 5' });
});

it('does not follow what dbt has recorded with earlier states', async () => {
  const { run, history } = await captured();
  const asDbt = `
    update analytics.snap set dbt_valid_to = now() where id = 1;
    insert into analytics.snap (id, v, dbt_scd_id, dbt_updated_at, dbt_valid_from) values (1, 'c', 'id', now(), now())`;
  expect(await run(set('b'), set('c'), asDbt)).toContain('dbt');
  expect(await history()).toEqual({ 1: 'a c', 2: 'a' });
});
