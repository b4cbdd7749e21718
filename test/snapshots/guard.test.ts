import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { type Files, snapshotOf, testProject } from '../support/project.js';

const TABLE = 'analytics.items_snapshot';
const CONFIG = { unique_key: 'id', strategy: 'check', check_cols: 'all' };
const REPLICA = 'set local session_replication_role = replica;';
const HISTORY_MODEL = {
  'models/totals.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='id') }}
    select id, name from {{ source('app', 'items') }}`,
};

/** Key 1 has a closed and a current version, and key 2 a current one. */
async function projectWithHistory(files: Files = {}, config: object = {}) {
  const project = await testProject({ files: { ...snapshotOf('items', { ...CONFIG, ...config }), ...files } });
  await project.sql(`
    create table app.items (id integer, name varchar(3), note json);
    insert into app.items values (1, 'a', 'null'), (2, 'b', '{"k":  1}')`);
  await project.annals('build', '--at', '2020-01-01');
  await project.sql(`update app.items set name = 'c' where id = 1`);
  await project.annals('build', '--at', '2020-01-02');
  const rows = (table = TABLE) => project.sql(`select stored::text from ${table} as stored order by 1`);
  return { ...project, rows };
}

/** What dbt-postgres sends to give a key a new version: it stages the change, closes by id, and inserts. */
function dbtStatements(id: number, name: string, marker = 'null') {
  return {
    stage: `
      create temp table staged on commit drop as
      select 'update' as kind, dbt_scd_id, timestamp '2020-01-03' as at from ${TABLE}
      where id = ${id} and dbt_valid_to is not distinct from ${marker}`,
    write: `
      update ${TABLE} set dbt_valid_to = staged.at from staged
      where staged.dbt_scd_id = ${TABLE}.dbt_scd_id and (dbt_valid_to is null or dbt_valid_to = ${marker});
      insert into ${TABLE} (id, name, dbt_scd_id, dbt_updated_at, dbt_valid_from, dbt_valid_to)
      select ${id}, '${name}', md5('${name}'), at, at, ${marker} from staged`,
  };
}

describe('the guard', () => {
  it('refuses stray writes to a snapshot and a history model, also after a restore', async () => {
    const { sql, annals, rows } = await projectWithHistory(HISTORY_MODEL);
    const before = await rows();
    const expectRefusals = async () => {
      for (const statement of [
        `update ${TABLE} set name = 'x' where id = 2`,
        `update ${TABLE} set name = 'x', dbt_valid_to = now() where id = 2`,
        `update ${TABLE} set dbt_valid_to = dbt_valid_to + '1 day'`,
        `update ${TABLE} set annals_opened_by = null`,
        `update ${TABLE} set dbt_valid_to = '2020-02-01' where id = 2; update ${TABLE} set dbt_valid_to = null where id = 2`,
        `alter table ${TABLE} add name__dbt_alter text; update ${TABLE} set name__dbt_alter = name, id = id + 5`,
        `delete from ${TABLE} where id = 2`,
        `truncate ${TABLE}`,
        `update analytics.totals set name = 'x'`,
        'delete from analytics.totals',
        `select annals.keep_replaced_rows('analytics.totals'); truncate analytics.totals`,
      ]) {
        await expect(sql(statement), statement).rejects.toThrow('is history, and refuses');
      }
    };
    await expectRefusals();
    await sql('drop schema annals, analytics cascade');
    await annals('restore');
    await expectRefusals();
    expect(await rows()).toEqual(before);
  });

  it("refuses any node's hook, also in the first run on a table without a guard", async () => {
    const { sql, cli, write, rows } = await projectWithHistory();
    const before = await rows();
    await sql(`drop trigger annals_guard on ${TABLE}; drop trigger annals_guard_rows on ${TABLE}`);
    write(snapshotOf('items', { ...CONFIG, pre_hook: `update {{ this }} set name = 'x'` }));
    expect((await cli('build')).output).toContain('refuses this update');

    write({
      ...snapshotOf('items', CONFIG),
      'models/other.sql': `{{ config(post_hook="delete from {{ ref('items_snapshot') }}") }} select 1 as one`,
    });
    expect((await cli('build')).output).toContain('refuses this delete');
    expect(await rows()).toEqual(before);
  });

  it.each(['null', `timestamp '9999-12-31'`])("passes dbt's writes where current rows end in %s", async (marker) => {
    const { sql, annals } = await projectWithHistory({}, marker === 'null' ? {} : { dbt_valid_to_current: marker });
    const { stage, write } = dbtStatements(2, 'longer', marker);
    await sql(`
      alter table app.items alter name type varchar(9);
      update app.items set name = 'longer', note = null where id = 2;
      ${stage};
      alter table ${TABLE} add column name__dbt_alter varchar(9);
      update ${TABLE} set name__dbt_alter = name;
      alter table ${TABLE} drop column name cascade;
      alter table ${TABLE} rename column name__dbt_alter to name;
      ${write}`);
    await annals('build');
    expect(await sql('select kind, opened::text, closed::text from annals.batches where number > 2')).toEqual([
      ['adopted', '1', '1'],
    ]);
    await annals('verify');
  });

  it('stops after changes in replica mode, until repair has put the rows back', async () => {
    const { sql, asSuperuser, cli, annals, rows, write } = await projectWithHistory(HISTORY_MODEL);
    const before = [await rows(), await rows('analytics.totals')];
    await asSuperuser(`${REPLICA}
      update ${TABLE} set name = 'x' where id = 1;
      update ${TABLE} set dbt_valid_to = '2020-03-01' where id = 1 and dbt_valid_to is null;
      delete from ${TABLE} where id = 2;
      delete from analytics.totals where id = 2`);
    const { status, output } = await cli('build');
    expect(status).toBe(1);
    expect(output).toContain('annals repair items_snapshot');
    expect(output).toContain('annals repair totals');
    write({
      'models/counted.sql': "{{ config(materialized='table') }} select count(*) from {{ ref('items_snapshot') }}",
    });
    expect((await cli('run', '--select', 'counted')).output).toContain('annals repair items_snapshot');
    await expect(sql(Object.values(dbtStatements(1, 'd')).join(';'))).rejects.toThrow('annals repair');

    await annals('repair', 'items_snapshot');
    await annals('repair', 'totals');
    expect([await rows(), await rows('analytics.totals')]).toEqual(before);
    await annals('build');
    await annals('verify');
  });

  it('goes on when replica mode has left the rows as they were', async () => {
    const { asSuperuser, annals } = await projectWithHistory();
    await asSuperuser(`${REPLICA}
      update ${TABLE} set id = id + 10;
      update ${TABLE} set id = id - 10;
      create temp table saved on commit drop as table ${TABLE};
      delete from ${TABLE};
      insert into ${TABLE} table saved`);
    await annals('build');
    await annals('verify');
  });

  it('notices that its triggers were disabled', async () => {
    const { sql, cli, annals } = await projectWithHistory();
    const withoutTriggers = (statement: string) =>
      sql(`alter table ${TABLE} disable trigger user; ${statement}; alter table ${TABLE} enable trigger user`);
    await withoutTriggers('select 1');
    expect(await cli('build')).toMatchObject({ status: 0, output: expect.stringContaining('were disabled') });

    await withoutTriggers(`delete from ${TABLE} where id = 2`);
    expect((await cli('build')).output).toContain('lost 1 of its rows');
    await sql(`alter table ${TABLE} rename to aside`);
    await annals('restore', '--select', 'items_snapshot');
    await annals('build');
    await annals('verify');
  });
});

describeWithServer('dbt and annals at once', () => {
  async function connect(url: string | undefined) {
    const client = new pg.Client(url);
    await client.connect();
    onTestFinished(() => client.end());
    return client;
  }

  it("refuses dbt's write if annals has written since dbt read the table", async () => {
    const { url, sql, annals } = await projectWithHistory({}, { hard_deletes: 'invalidate' });
    const { stage, write } = dbtStatements(2, 'd');
    const dbt = await connect(url);
    await dbt.query(`begin; ${stage}`);
    await sql('delete from app.items where id = 2');
    await annals('build');
    await expect(dbt.query(write)).rejects.toThrow('after this transaction began');
  });

  it("waits for dbt's write, and adopts it", async () => {
    const { url, sql, annals } = await projectWithHistory();
    const dbt = await connect(url);
    await sql(`update app.items set name = 'd', note = null where id = 2`);
    await dbt.query(`begin; ${Object.values(dbtStatements(2, 'd')).join(';')}`);
    const build = annals('build');
    const waiting = `select from pg_locks join pg_database on pg_database.oid = database
      where not granted and datname = current_database()`;
    await expect.poll(async () => (await dbt.query(waiting)).rowCount, { timeout: 30_000 }).toBeGreaterThan(0);
    await dbt.query('commit');
    await build;
    expect(await sql('select kind from annals.batches where number > 2')).toEqual([['adopted']]);
    await annals('verify');
  });
});
