import { expect, it } from 'vitest';
import { ConnectionError, type Database } from '../../lib/database/database.js';
import { CANONICAL_SETTINGS as settings } from '../../lib/database/settings.js';
import { raw, sql } from '../../lib/database/sql.js';
import { describeWithServer, openTestDatabase } from '../support/databases.js';

const MANY = sql`select repeat('x', 1000) from generate_series(1, 30000)`;

function batchesOf(database: Database, query = MANY, types = ['text']) {
  if (!database.copyOut) throw new Error('A server has COPY.');
  return database.copyOut(query, { settings, types });
}

describeWithServer('COPY between two connections', () => {
  it.each([
    ['binary', 'uuid', 'gen_random_uuid()'],
    ['text', 'inet', "'10.0.0.1'"],
    ['text', 'interval', "'-1 mon 2 days 00:00:00.000003'"],
  ])('keeps values exact as %s, over several batches and a row larger than one', async (format, type, value) => {
    const { database } = await openTestDatabase('pg');
    const run = (script: string) => database.execute([script], { settings });
    const { columns } = await run(String.raw`
      create table sent (
        n numeric, f double precision, t text, c character(4), b bytea, at timestamp(3) with time zone, i time, j json,
        a character varying(5)[], other ${type}
      );
      insert into sent values
        (1.2300, '-0', E'\\.\n\\N\t\r😀', 'x', '\x00ff', '0044-03-15 01:02:03.004Z BC', '00:00:00.000003',
         '{"a": 1,  "a": 2}', array['', null, 'NULL'], ${value}),
        ('NaN', 5e-324, repeat('é', 1200000), '', '', 'infinity', null, 'null', '{}', null);
      insert into sent (n, t) select n, repeat(md5(n::text), 30) from generate_series(1, 2500) as n;
      create table arrived (like sent);
      table sent limit 0`);
    const formats: string[] = [];
    let count = 0;
    await database.transact(
      async ({ copyIn }) => {
        const types = columns.map((column) => column.type);
        for await (const batch of batchesOf(database, sql`table sent`, types)) {
          formats.push(batch.format);
          count += (await copyIn?.(raw('arrived'), batch)) ?? 0;
        }
      },
      { settings },
    );
    expect([count, formats]).toEqual([2502, Array(4).fill(format)]);
    expect((await run('select sent::text from sent except select arrived::text from arrived')).rows).toEqual([]);
  });

  it('is not cut short by a limit on statements', async () => {
    const { database } = await openTestDatabase('pg');
    const options = { settings: { ...settings, statement_timeout: '1h' }, types: ['inet'] };
    const sent: string[] = [];
    for await (const { bytes } of database.copyOut?.(sql`select current_setting('statement_timeout')`, options) ?? []) {
      sent.push(Buffer.from(bytes).toString());
    }
    expect(sent).toEqual(['0\n']);
  });

  it('reports a query that fails half way or writes, and a batch that the table refuses', async () => {
    const { database } = await openTestDatabase('pg');
    await database.execute(["create table few (t text check (t = '')); create sequence numbers"], { settings });
    const load = (query: typeof MANY, table?: string) =>
      database.transact(
        async ({ copyIn }) => {
          for await (const batch of batchesOf(database, query)) if (table) await copyIn?.(raw(table), batch);
        },
        { settings },
      );
    const late = sql`select repeat('x', 1000) || 1 / (5000 - n) from generate_series(1, 5000) as n`;
    await expect(load(late)).rejects.toMatchObject({ fields: { sqlState: '22012' } });
    await expect(load(sql`select nextval('numbers')::text`)).rejects.toMatchObject({ fields: { sqlState: '25006' } });
    await expect(load(MANY, 'few')).rejects.toMatchObject({ fields: { sqlState: '23514' } });
    expect(await database.query(sql`select count(*)::text from few`)).toEqual([['0']]);
  });

  it('makes the server wait for a slow reader, and never takes a cut connection for the end', async () => {
    const { database } = await openTestDatabase('pg');
    const read = async () => {
      for await (const _ of batchesOf(database)) {
        await database.query(sql`
          select pg_terminate_backend(pid)::text from pg_stat_activity, pg_sleep(0.2)
          where datname = current_database() and query like 'copy %' and state = 'active'`);
      }
    };
    await expect(read()).rejects.toBeInstanceOf(ConnectionError);
  });
});
