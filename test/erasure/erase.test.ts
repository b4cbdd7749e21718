import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import {
  GetObjectCommand,
  ListObjectVersionsCommand,
  PutObjectCommand,
  PutObjectLockConfigurationCommand,
} from '@aws-sdk/client-s3';
import { parquetReadObjects } from 'hyparquet';
import { describe, expect, it } from 'vitest';
import { main } from '../../lib/cli/main.js';
import { ArchiveUnreachableError } from '../../lib/stores/objects/archive.js';
import { folderArchive } from '../../lib/stores/objects/folder-archive.js';
import {
  archiveFiles,
  archiveFolder,
  expectRestorable,
  expectSound,
  findings,
  historyOf,
  PEOPLE,
  peopleProject,
  testS3Archive,
} from '../support/archives.js';
import { describeWithMoto } from '../support/aws.js';
import { snapshotOf } from '../support/project.js';
import { salesProject } from '../support/reports.js';
import { scratchFolder } from '../support/scratch-folder.js';

const ADA = 'ada@example.org';
const ERASE = ['erase', 'people_snapshot', ADA, '--reason', 'request 17'];
const EMAILS = 'select distinct email from analytics.people_snapshot order by 1';
const OTHERS = [['bob@example.org'], ['cy@example.org']];

/** Ada's values are in versions, in a superseded row and in an error's message. Gives those values. */
async function spreadAda(project) {
  await project.build(
    `alter table app.people add phone text; update app.people set phone = '555-0199' where email = '${ADA}'`,
  );
  await project.sql(`insert into app.people values ('${ADA}', 'Ockham', 1)`);
  expect((await project.cli('build')).output).toContain(ADA);
  await project.sql(`delete from app.people where city = 'Ockham'`);
  const ids = await project.sql(`select dbt_scd_id from analytics.people_snapshot where email = '${ADA}'`);
  return [ADA, 'Lovelock', 'Marylebone', '555-0199', ...ids.flat()];
}

async function everythingIn({ sql }) {
  const tables = await sql(
    `select format('%I.%I', schemaname, tablename) from pg_tables where schemaname in ('annals', 'analytics')`,
  );
  const texts = await sql(`select concat(most_common_vals, histogram_bounds) from pg_stats where schemaname <> 'app'`);
  for (const [table] of tables) texts.push(...(await sql(`select kept::text from ${table} as kept`)));
  return texts.join();
}

/** An object's bytes and, since Parquet is compressed, its rows. */
async function textOf(key: string, content: Uint8Array) {
  const rows = key.endsWith('.parquet') ? await parquetReadObjects({ file: new Uint8Array(content).buffer }) : [];
  return [Buffer.from(content), ...rows.flatMap(Object.values)].join();
}

describe('erase', () => {
  it('leaves the values in no table and no file, and keeps everyone else', async () => {
    const project = await peopleProject();
    const values = await spreadAda(project);
    const everything = async () =>
      [
        await everythingIn(project),
        ...(await Promise.all(archiveFiles(project).map((file) => textOf(file, readFileSync(file))))),
      ].join();
    const before = await everything();
    expect(values.filter((value) => before.includes(value))).toEqual(values);
    const [file] = archiveFiles(project, /opened/);
    writeFileSync(file.replace(/[^/]+$/, '.draft-left-by-a-kill'), readFileSync(file));

    expect(await project.annals(...ERASE, '--yes', '--by', 'dpo')).toMatchObject({ keys: 1, versions: 2 });
    const after = await everything();
    expect(values.filter((value) => after.includes(value))).toEqual([]);
    expect(after).toContain('"by":"dpo"');
    expect(after).toContain('request 17');
    expect(await project.sql('select sum(opened - superseded) from annals.batches')).toEqual([['2']]);
    await expectSound(project);
    expect(await (await expectRestorable(project)).sql(EMAILS)).toEqual(OTHERS);
  });

  it('keeps the key from being captured again, also after a restore and in a new archive', async () => {
    const project = await peopleProject();
    await project.annals(...ERASE, '--yes');
    await project.annals('erase', 'people_snapshot', 'bob@example.org', '--reason', 'request 18', '--yes');
    rmSync(archiveFolder(project), { recursive: true });
    await project.annals('restore', '--new-archive');
    await project.sql('drop schema annals, analytics cascade');
    await project.annals('restore');
    await project.build(`insert into app.people values ('${ADA}', 'Twice', 1), ('di@example.org', 'Bern', 1)`);
    expect(await project.sql(EMAILS)).toEqual([['cy@example.org'], ['di@example.org']]);
    await expectSound(project);
  });

  it('takes keys of several parts, several at once', async () => {
    const project = await peopleProject({
      files: snapshotOf('people', { ...PEOPLE, unique_key: ['email', 'visits'] }),
    });
    await project.build(`insert into app.people values ('${ADA}', 'Paris', null), ('${ADA}', 'Stays', 7)`);
    const erase = (...key: string[]) => project.cli('erase', 'people_snapshot', ...key, '--reason', 'asked', '--yes');
    expect((await erase(ADA)).output).toContain('has 2 parts (email, visits)');
    expect((await erase(ADA, 'one')).status).toBe(2);
    expect((await erase(ADA, '01', ADA, 'null')).output).toContain('3 versions of 2 keys');
    await project.build();
    expect(await project.sql(`select city from analytics.people_snapshot where email = '${ADA}'`)).toEqual([['Stays']]);
  });

  it('changes nothing unless it is confirmed, for a key that is there, in its own archive', async () => {
    const project = await peopleProject();
    const before = await historyOf(project);
    const other = scratchFolder();
    cpSync(archiveFolder(project), other, { recursive: true });
    const refusals = [
      [ERASE, 'Add --yes'],
      [['erase', 'people_snapshot', ADA, '--yes'], '--reason'],
      [['erase', 'people_snapshot', ADA, '--yes', '--reason', 'ADA@example.org asked'], 'kept for ever'],
      [[...ERASE.with(2, "x' or true --"), '--yes'], 'has no version whose email is'],
      [[...ERASE.with(1, 'people'), '--yes'], 'No snapshot people'],
      [[...ERASE, '--yes', '--archive', other], 'Nothing was changed'],
    ];
    for (const [argv, words] of refusals) {
      const { status, output } = await project.cli(...argv);
      expect([status > 0, output]).toEqual([true, expect.stringContaining(words)]);
    }
    const answering = (answer: string) => {
      const terminal = { cwd: project.root, env: { HOME: project.root }, out() {}, err() {}, ask: async () => answer };
      return main(ERASE, terminal, { database: project.database });
    };
    expect(await answering('')).toBe(1);
    expect(await historyOf(project)).toEqual(before);
    expect(await answering('y')).toBe(0);
    expect(await project.sql(EMAILS)).toEqual(OTHERS);
  });

  it('is finished by the same command after the archive failed it', async () => {
    const folder = folderArchive(scratchFolder());
    const archive = { ...folder };
    const project = await peopleProject({ stores: { archive } });
    const fail = () => Promise.reject(new ArchiveUnreachableError(folder.location, new Error('it is down')));
    Object.assign(archive, { putNew: fail, purge: fail });
    expect((await project.cli(...ERASE, '--yes')).output).toContain('Only the database is erased');
    archive.putNew = folder.putNew;
    await project.build();
    expect(new Set((await findings(project)).problems)).toEqual(
      new Set([1, 2].map((batch) => `erasure_unfinished people_snapshot ${batch}`)),
    );
    archive.purge = folder.purge;
    expect(await project.annals(...ERASE, '--yes')).toMatchObject({ run: null, filesRemoved: 3 });
    await expectSound(project);
  });

  it('names the versions that cannot be replayed, and what is downstream', async () => {
    const project = await salesProject();
    await project.build();
    await project.sql(`insert into app.sales values (4, 'feb', 'gin', 5)`);
    await project.build();
    expect(
      await project.annals('erase', 'sales_snapshot', '4', '--only-here', '--reason', 'asked', '--yes'),
    ).toMatchObject({
      unreplayable: [{ report: 'sales', period: 'feb', version: 2 }],
      remains: [
        { name: 'sales', kind: 'report' },
        { name: 'totals', kind: 'table' },
      ],
    });
  });
});

describeWithMoto('erase in S3', () => {
  it('removes old object versions too', async () => {
    const { archive, client, Bucket } = await testS3Archive();
    const project = await peopleProject({ driver: 'data-api', stores: { archive } });
    const values = await spreadAda(project);
    for (const key of await archive.list('')) {
      await client.send(new PutObjectCommand({ Bucket, Key: `annals/${key}`, Body: await archive.get(key) }));
    }
    await project.annals(...ERASE, '--yes');
    const texts = [await everythingIn(project)];
    for (const { Key, VersionId } of (await client.send(new ListObjectVersionsCommand({ Bucket }))).Versions) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket, Key, VersionId }));
      texts.push(await textOf(Key, await Body.transformToByteArray()));
    }
    expect(texts.slice(1).join()).toContain('Oslo');
    expect(values.filter((value) => texts.join().includes(value))).toEqual([]);
    await expectSound(project);
  });

  it('refuses under Object Lock in compliance mode, before it changes anything', async () => {
    const { archive, client, Bucket } = await testS3Archive({ objectLock: true });
    const ObjectLockConfiguration = {
      ObjectLockEnabled: 'Enabled',
      Rule: { DefaultRetention: { Mode: 'COMPLIANCE', Days: 1 } },
    };
    await client.send(new PutObjectLockConfigurationCommand({ Bucket, ObjectLockConfiguration }));
    const project = await peopleProject({ stores: { archive } });
    const before = [await historyOf(project), await archive.listTraces('')];
    expect((await project.cli(...ERASE, '--yes')).output).toContain('Object Lock in compliance mode');
    expect([await historyOf(project), await archive.listTraces('')]).toEqual(before);
  });
});
