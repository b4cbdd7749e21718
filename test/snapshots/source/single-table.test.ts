import { describe, expect, it } from 'vitest';
import { sql } from '../../../lib/database/sql.js';
import { migrate } from '../../../lib/ledger/migrate.js';
import { type Driver, describeWithServer } from '../../support/databases.js';
import { testProject } from '../../support/project.js';

const SINGLE_TABLE = sql`annals.single_table('pg_temp.annals_query'::regclass)`;

const SOURCES = `
  create type app.size as enum ('s', 'l');
  create type app.pair as (a int, b int);
  create table app.items (id int, gone int, name text, size app.size, at timestamptz, tags text[], doc jsonb, pair app.pair);
  alter table app.items drop column gone;
  insert into app.items values (1, 'One', 's', '2025-01-01', '{a}', '{"k": 1}'), (2, 'Two', 'l', '2025-01-02', '{b}', '{"k": 2}');
  create table app."Odd Name" as select id from app.items;
  create table app.guarded (id int);
  alter table app.guarded enable row level security;
  create function app.twice(int) returns int language sql immutable as 'select $1 * 2';
  create view app.staged as with items as (select id, name from app.items), renamed as (select id, lower(name) as label from items) select * from renamed;
  create view app.clocked as select id, now() as at from app.items`;

const SINGLE = [
  'select id, name, size from app.items',
  'select i.id from only app.items as i where i.id > 0 order by name',
  'select a as id from app.items as i (a, b)',
  'select * from app.staged where label like $$%o%$$',
  'select id from app."Odd Name"',
  "select id, md5(cast(id as text) || '-' || coalesce(name, '')), at::date, date_trunc('month', at), concat(name, size) from app.items",
  "select id, case when id in (1, 2) then tags[1] end, doc->>'k' as k, (doc->>'k')::int + 1 as n, greatest(id, 1), array[id] from app.items",
  'select id from (select id from app.items where name is not null) as inner_rows',
];

const OTHERS: [query: string, why: string][] = [
  ['select a.id from app.items as a join app.items as b using (id)', 'join'],
  ['select a.id from app.items as a, app."Odd Name"', 'join'],
  ['with one as (select id from app.items) select a.id from one as a, one as b', 'join'],
  ['select id from app.items union all select 3', 'union'],
  ['select id from app.items where id = (select max(id) from app.items)', 'subquery'],
  ['select max(id) from app.items', 'groups'],
  ['select distinct id from app.items', 'groups'],
  ['select id, rank() over (order by id) from app.items', 'ranks'],
  ['select id from app.items limit 1', 'limits'],
  ['select id, unnest(tags) from app.items', 'unnest()'],
  ['select id from app.items where at < now()', 'now()'],
  ['select id from app.clocked', 'now()'],
  ['select id, age(at) from app.items', 'age()'],
  ['select id, app.twice(id) from app.items', 'twice()'],
  ['select id, current_date from app.items', 'current_date'],
  ['select id, name::date from app.items', 'casts text to date'],
  ['select id, pair from app.items', 'app.pair'],
  ['select id, items::text from app.items', 'app.items'],
  ['select id, id::regclass::text as name from app.items', 'regclass'],
  ['select id, ctid::text from app.items', 'besides the columns'],
  ['select id from app.items tablesample system (50)', 'besides the columns'],
  ['select 1 as id', 'besides the columns'],
  ['select * from generate_series(1, 2) as id', 'generate_series()'],
  ["select id, 'FROM app.items' as note from app.items", 'more than once'],
  ['select relname from pg_class', 'system table'],
  ['select id from app.guarded', 'row security'],
];

describe.each<Driver>(['pg', 'pglite'])('on %s', (driver) => {
  (driver === 'pg' ? describeWithServer : describe)('a query', () => {
    it('is asked about one row of its table only if no other row, and nothing else, bears on that', async () => {
      const project = await testProject({ driver });
      await migrate(project.database);
      await project.sql(SOURCES);
      const ask = (query: string, question: string) =>
        project.sql(
          `drop view if exists pg_temp.annals_query; create temp view annals_query as ${query}; select ${question}`,
        );

      for (const query of SINGLE) {
        const rows = query.includes('Odd') ? sql`select 2 as id` : sql`select * from app.items where id = 2`;
        const [[over]] = await ask(query, sql`annals.query_over(${SINGLE_TABLE}, ${rows.text})`.text);
        expect(over, query).not.toBeNull();
        expect(await project.sql(`${over}`), query).toEqual(
          await project.sql(`select * from (${query}) as whole where id = 2`),
        );
      }
      for (const [query, why] of OTHERS) {
        expect((await ask(query, `${SINGLE_TABLE.text}->>'why'`))[0][0], query).toContain(why);
      }
    });
  });
});
