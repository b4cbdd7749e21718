import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { neighbour } from '../../support/neighbours.js';
import { testProject } from '../../support/project.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 20260101);
const STORIES = Number(process.env.ANNALS_TEST_STORIES ?? 4);
const RUNS = 9;

const CONFIGS = [
  "strategy='check', check_cols='all', hard_deletes='invalidate'",
  "strategy='timestamp', updated_at='at', hard_deletes='new_record'",
  "strategy='check', check_cols=['n', 'mood'], hard_deletes='new_record'",
  "strategy='timestamp', updated_at='at'",
];
const VIEW = 'create or replace view app.shown as select id, n, mood, at, extra from app.items';
const row = (id: number, n: number) => `(${id}, ${n}, enum_first(null::app.mood), '2024-01-01'::date + ${n})`;
const COLUMNS = '(id, n, mood, at)';

/** Each slow session has keys of its own, so that nobody waits for a row. */
const keyOf = (session: number, id: number) => session * 100 + id;
const WRITES: ((id: number, n: number) => string)[] = [
  (id, n) => `delete from app.items where id = ${id}; insert into app.items ${COLUMNS} values ${row(id, n)}`,
  (id, n) => `update app.items set n = ${n}, at = at + 1 where id = ${id}`,
  (id, n) => `update app.items set n = ${n} where id = ${id}`,
  (id) => `update app.items set n = n where id = ${id}`,
  (id) => `delete from app.items where id = ${id}`,
  (id) => `delete from app.items where id = ${id} + 1; update app.items set id = id + 1 where id = ${id}`,
  (id, n) => `savepoint s; update app.items set n = ${n}, at = at + 1 where id = ${id}; release s`,
  (id) => `savepoint s; delete from app.items where id = ${id}; rollback to s`,
  (id, n) => `insert into app.items ${COLUMNS} values ${row(id, n)} on conflict do nothing`,
];

/** These wait until no slow session is open. */
const CHANGES: ((n: number) => string)[] = [
  () => 'vacuum (freeze) app.items',
  () => 'vacuum full app.items',
  (n) => `${VIEW} where n % 3 <> ${n % 3}`,
  (n) => `drop view app.shown; alter table app.items drop extra, add extra int default ${n}; ${VIEW}`,
  (n) => `truncate app.items; insert into app.items ${COLUMNS} values ${row(1, n)}, ${row(2, n)}`,
  () => 'truncate app.low',
  (n) =>
    `alter table app.items detach partition app.low; update app.low set n = ${n}, at = at + 1 where id = 1;
     alter table app.items attach partition app.low for values from (0) to (4)`,
  () =>
    `do $$ begin execute format('alter type app.mood rename value %L to %L',
       enum_first(null::app.mood), enum_first(null::app.mood) || 'r'); end $$`,
];

const action = fc.record({
  kind: fc.constantFrom('write', 'write', 'write', 'write', 'slow write', 'slow write', 'commit', 'rollback', 'change'),
  which: fc.nat(71),
  id: fc.integer({ min: 1, max: 6 }),
  n: fc.nat(30),
});
const story = fc.array(fc.array(action, { minLength: 2, maxLength: 5 }), { minLength: RUNS, maxLength: RUNS });

describeWithServer('a read by row age', () => {
  it.each(fc.sample(story, { seed: SEED, numRuns: STORIES }).map((runs, index) => [index, runs] as const))(
    'gives the table of the whole read under random writes, DDL and open transactions, story %i',
    async (index, runs) => {
      const hasKey = (index + (index >> 2)) % 2 === 0;
      const config = `unique_key='id', ${CONFIGS[index % CONFIGS.length]}, meta={'annals': {'on_duplicate_key': 'skip'}}`;
      const block = (name: string, end: string) =>
        `{% snapshot ${name} %} {{ config(${config}) }} select * from app.shown ${end} {% endsnapshot %}`;
      const project = await testProject({
        files: { 'snapshots/both.sql': `${block('by_age', '')}\n${block('whole', 'offset 0')}` },
        driver: 'pg',
      });
      await project.sql(`
        create type app.mood as enum ('calm');
        create table app.items (id int ${hasKey ? 'primary key' : ''}, n int, mood app.mood, at date, extra int)
          partition by range (id);
        create table app.low partition of app.items for values from (0) to (4);
        create table app.rest partition of app.items default;
        insert into app.items ${COLUMNS} values ${[1, 2, 3, 4, 5, 101, 102, 103, 201, 202].map((id) => row(id, id % 9))};
        ${VIEW}`);
      const [quick, ...slow] = await Promise.all([0, 1, 2].map(() => neighbour(project)));
      const open = new Set<(typeof slow)[number]>();
      const end = async (session: (typeof slow)[number], how: string) => open.delete(session) && session(how);

      let readsByAge = 0;
      const submit = project.database.submit.bind(project.database);
      project.database.submit = (statement, options) => {
        if (/"name":"by_age".*"read by row age,/s.test(statement.text)) readsByAge++;
        return submit(statement, options);
      };
      const tableOf = (name: string) =>
        project.sql(
          `select to_jsonb(t) - '{annals_opened_by, annals_closed_by}'::text[] from analytics.${name} as t order by 1`,
        );

      for (const [day, actions] of runs.entries()) {
        for (const { kind, which, id, n } of actions) {
          const session = slow[which % 2];
          if (kind === 'write') await quick(`begin; ${WRITES[which % WRITES.length](id, n)}; commit`);
          else if (kind === 'slow write') {
            if (!open.has(session)) await session('begin');
            open.add(session);
            await session(WRITES[which % WRITES.length](keyOf(1 + (which % 2), id), n));
          } else if (kind === 'change') {
            for (const one of slow) await end(one, 'commit');
            await quick(CHANGES[which % CHANGES.length](n));
          } else await end(session, kind);
        }
        // Together they go through the cut, and apart each reads for itself.
        for (const select of day % 3 === 2 ? ['by_age', 'whole'] : ['by_age whole']) {
          await project.annals('snapshot', '--select', select, '--at', `2025-01-${10 + day}`, '--allow-mass-delete');
        }
        expect(await tableOf('by_age'), JSON.stringify(runs.slice(0, day + 1))).toEqual(await tableOf('whole'));
      }
      expect(readsByAge).toBeGreaterThan(0);
    },
  );
});
