import { randomUUID } from 'node:crypto';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { describe, expect, it } from 'vitest';
import { clientConfig, describeWithMoto } from '../support/aws.js';
import { DRIVERS, describeWithServer } from '../support/databases.js';
import { snapshotOf } from '../support/project.js';
import { contractFile, ID, NAME, transferProject, transfersFile, twoDatabases } from '../support/transfers.js';

const SNAPSHOT = snapshotOf('people', {
  unique_key: 'id',
  strategy: 'check',
  check_cols: 'all',
  hard_deletes: 'invalidate',
});
const REMOTE = { from: { connection: 'other', table: 'people' }, to: 'app.people' };
const FILE = { from: 'in/people.csv', to: 'app.people' };
const PEOPLE = 'select * from app.people order by 1, 2';
const CURRENT = 'select id, name from analytics.people_snapshot where dbt_valid_to is null order by id';

describeWithServer('a transfer from another PostgreSQL', () => {
  it.each(DRIVERS)(
    'lands a source on %s for the snapshots of the same build, and follows its columns',
    async (driver) => {
      const { other, sql, annals } = await twoDatabases(
        { ...SNAPSHOT, ...transfersFile({ land: { ...REMOTE, key: 'id' } }) },
        driver,
      );
      await other(`
      create type mood as enum ('glad');
      create table people (id bigint, name varchar(9), mood mood, moods mood[], paid numeric(30,10));
      insert into people values (9007199254740993, 'Ada', 'glad', '{glad}', 12345678901234567890.0123456789), (2, '', null, null, null)`);
      await annals('build');
      expect(await sql(PEOPLE)).toEqual(await other('select * from people order by 1'));
      await sql('create view app.theirs as select id from app.people');
      await other(
        "delete from people where id = 2; alter table people add born date, drop moods, alter name type text; update people set name = 'Ada Lovelace'",
      );
      await annals('build');
      expect(await sql(PEOPLE)).toEqual(await other('select * from people'));
      expect(await sql(CURRENT)).toEqual([['9007199254740993', 'Ada Lovelace']]);
      expect(await sql('select count(*) from app.theirs')).toEqual([['1']]);
    },
  );

  it('holds the snapshots back when the source is missing, emptied or breaks its contract', async () => {
    const contract = contractFile('crm', [ID, { ...NAME, required: true }]);
    const { other, sql, cli } = await twoDatabases({
      ...SNAPSHOT,
      ...contract,
      ...transfersFile({ land: { ...REMOTE, contract: 'crm' } }),
    });
    const build = async () => {
      const { nodes } = JSON.parse((await cli('build', '--json')).stdout);
      return nodes.map(({ error }: { error?: { code: string } }) => error?.code);
    };
    expect(await build()).toEqual(['missing_source', 'upstream_failed']);
    await other("create table people (id integer, name text); insert into people values (1, 'Ada')");
    expect(await build()).toEqual([undefined, undefined]);
    await other('update people set name = null');
    expect(await build()).toEqual(['invalid_row', 'upstream_failed']);
    await other('delete from people');
    expect(await build()).toEqual(['mass_delete', 'upstream_failed']);
    await other('alter table people alter id type text');
    expect(await build()).toEqual(['structure_mismatch', 'upstream_failed']);
    expect(await sql(PEOPLE)).toEqual([['1', 'Ada']]);
    expect(JSON.parse((await cli('runs', '--contract', 'crm', '--json')).stdout).incidents).toHaveLength(4);
  });

  it("lands a name in the other database's catalog as text", async () => {
    const { other, sql, annals } = await twoDatabases(transfersFile({ land: REMOTE }));
    await other("create table theirs (); create table people as select 1 as id, 'theirs'::regclass as kept");
    await annals('transfer', 'land');
    expect(await sql(PEOPLE)).toEqual([['1', 'theirs']]);
  });

  it('cannot write to its source through collect', async () => {
    const { other, attempt } = await twoDatabases(
      transfersFile({ land: { ...REMOTE, collect: "select nextval('ids') as id from {from}" } }),
    );
    await other('create sequence ids; create table people as select 1 as id');
    expect((await attempt('land')).error.message).toContain('read-only');
  });
});

describe('a transfer from a CSV file', () => {
  it.each(DRIVERS)(
    'keeps cells as text on %s, and without a key rewrites only the rows that differ',
    async (driver) => {
      const csv = 'id,name\n007,null\n1,"a ""b"",\\\n(c)"\n2,\n2,\n2,\n';
      const { write, sql, attempt } = await transferProject(
        { ...transfersFile({ land: FILE }), 'in/people.csv': csv },
        driver,
      );
      expect(await attempt('land')).toMatchObject({ status: 'success', opened: 5 });
      write({
        'in/people.csv': Buffer.from(`\uFEFF${csv.replace('2,\n', '3,é\n').replaceAll('\n', '\r\n')}`, 'utf16le'),
      });
      expect(await attempt('land')).toMatchObject({ opened: 1, closed: 1 });
      expect(await sql(PEOPLE)).toEqual([
        ['007', 'null'],
        ['1', 'a "b",\\\n(c)'],
        ['2', null],
        ['2', null],
        ['3', 'é'],
      ]);
    },
  );

  it('takes types from column_types and the contract, and refuses a cell that does not fit', async () => {
    const from = { file: FILE.from, column_types: { paid: 'numeric(5,2)' } };
    const { write, sql, attempt } = await transferProject({
      ...contractFile('crm', [ID, { name: 'born', logicalType: 'date' }]),
      ...transfersFile({ land: { ...FILE, from, contract: 'crm' } }),
    });
    const land = (row: string, header = 'id;born;paid') => {
      write({ 'in/people.csv': `${header}\n${row}\n` });
      return attempt('land');
    };
    expect((await attempt('land')).error).toMatchObject({
      code: 'missing_source',
      message: expect.stringContaining('in/people.csv'),
    });
    for (const [row, column] of [
      ['x;;', 'id'],
      ['1;30/02/2001;', 'born'],
      ['1;;1.0005', 'paid'],
      ['1;;1000', 'paid'],
    ]) {
      expect((await land(row ?? '')).error).toMatchObject({
        code: 'invalid_row',
        message: expect.stringContaining(column ?? ''),
      });
    }
    expect((await land('1;', 'id;paid')).error.code).toBe('structure_mismatch');
    expect((await land('1;2001-03-02;1.5')).error).toBeNull();
    expect(await sql('select *, pg_typeof(id) from app.people')).toEqual([['1', '2001-03-02', '1.50', 'bigint']]);
  });

  it('reads typed cells as spreadsheets save them, and names the line of one that is wrong or in doubt', async () => {
    const from = { file: FILE.from, column_types: { paid: 'numeric', born: 'date' } };
    const { write, sql, attempt } = await transferProject(transfersFile({ land: { ...FILE, from } }));
    const land = (...rows: string[]) => {
      write({ 'in/people.csv': ['id;paid;born', ...rows].join('\r\n') });
      return attempt('land');
    };
    expect((await land('1,5;1.234,56; ', 'NULL;-0,5;NULL')).error).toBeNull();
    expect(await sql(PEOPLE)).toEqual([
      ['1,5', '1234.56', null],
      ['NULL', '-0.5', null],
    ]);
    for (const row of ['b;1,234;', 'b;much;', 'b;1;03/02/2001', 'b;1;2001-02-30']) {
      expect((await land('a;1;', row)).error?.message, row).toContain('in/people.csv:3');
    }
  });

  it.each(DRIVERS)('keeps what the user added to a table that it rebuilds on %s', async (driver) => {
    const { write, sql, attempt } = await transferProject(
      { ...transfersFile({ land: FILE }), 'in/people.csv': 'id,name,age,city\n1,Ada,36,Bonn\n' },
      driver,
    );
    const added = async () =>
      (
        await sql(`
        select indexname from pg_indexes where tablename = 'people'
        union all select polname from pg_policy join pg_class on pg_class.oid = polrelid and relrowsecurity
        order by 1`)
      ).flat();
    await attempt('land');
    await sql(`
      alter table app.people add constraint own_key primary key (id), enable row level security;
      create index by_age on app.people (age); create index by_city on app.people (lower(city));
      create policy not_ada on app.people using (name <> 'Ada'); create view app.ages as select age from app.people`);
    expect(await attempt('land')).toMatchObject({ status: 'success', opened: 0 });

    const from = { file: FILE.from, column_types: { age: 'integer' } };
    write({ ...transfersFile({ land: { ...FILE, from } }), 'in/people.csv': 'id,born,name,age\n1,1815,Ada,37\n' });
    expect(await attempt('land')).toMatchObject({
      opened: 1,
      warnings: [expect.stringMatching(/were dropped .*: by_city\.$/)],
    });
    expect(await added()).toEqual(['by_age', 'not_ada', 'own_key']);
    expect(await sql('select born, ages.age + 1 from app.people, app.ages')).toEqual([['1815', '38']]);

    write({
      ...transfersFile({ land: { ...FILE, key: 'name' } }),
      'in/people.csv': 'id,born,name,age\n,1815,Ada,37\n',
    });
    expect(await attempt('land')).toMatchObject({ status: 'success', opened: 1 });
    expect(await added()).toEqual(['by_age', 'not_ada', 'people_pkey']);
  });

  it('fills a table that it did not make, and never rebuilds it', async () => {
    const { write, sql, attempt, annals } = await transferProject({
      ...transfersFile({ land: FILE }),
      'in/people.csv': 'id,name\n1,Ada\n',
    });
    await sql(
      "create table app.people (id integer primary key, name text check (name <> 'bad'), note text); insert into app.people values (1, 'A', 'mine')",
    );
    await annals('transfer', 'land', '--dry-run');
    expect(await sql(PEOPLE)).toEqual([['1', 'A', 'mine']]);
    await annals('transfer', 'land');
    for (const [csv, code] of [
      ['id,name\n1,bad', 'invalid_row'],
      ['id,name\n1,a\n01,b', 'invalid_row'],
      ['id,nam\n1,a', 'structure_mismatch'],
      ['id,name', 'mass_delete'],
    ]) {
      write({ 'in/people.csv': csv ?? '' });
      expect((await attempt('land')).error?.code, csv).toBe(code);
    }
    expect(await sql(PEOPLE)).toEqual([['1', 'Ada', 'mine']]);
  });

  it('does not land on a table that was a snapshot once', async () => {
    const { write, sql, annals, attempt } = await transferProject({ ...SNAPSHOT, 'in/people.csv': 'id,name\n1,x\n' });
    await sql("create table app.people as select 1 as id, 'Ada' as name");
    await annals('snapshot');
    write({ 'snapshots/people.yml': null, ...transfersFile({ land: { ...FILE, to: 'analytics.people_snapshot' } }) });
    expect((await attempt('land')).error.code).toBe('history_protected');
  });

  it('refuses a file over the limit', async () => {
    const { root, attempt } = await transferProject({ ...transfersFile({ land: FILE }), 'in/people.csv': '' });
    truncateSync(join(root, FILE.from), 64 * 1024 * 1024 + 1);
    expect((await attempt('land')).error.code).toBe('file_too_large');
  });
});

describeWithMoto('a transfer from S3', () => {
  it('lands the object, once it is there', async () => {
    const [Bucket, Key] = [`drop-${randomUUID()}`, 'in/a b+c%20.csv'];
    const s3 = new S3Client({ ...clientConfig(), forcePathStyle: true });
    await s3.send(new CreateBucketCommand({ Bucket }));
    const { sql, attempt } = await transferProject(transfersFile({ land: { ...FILE, from: `s3://${Bucket}/${Key}` } }));
    expect((await attempt('land')).error.code).toBe('missing_source');
    await s3.send(new PutObjectCommand({ Bucket, Key, Body: 'id,name\n1,Ada\n' }));
    expect((await attempt('land')).error).toBeNull();
    expect(await sql(PEOPLE)).toEqual([['1', 'Ada']]);
  });
});
