import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GetObjectCommand, ListObjectVersionsCommand } from '@aws-sdk/client-s3';
import { describe, expect, it } from 'vitest';
import { encodeEntry } from '../../lib/archive/format/encoding.js';
import { ledgerApprovals } from '../../lib/ledger/approvals.js';
import { findScope } from '../../lib/ledger/scopes.js';
import { appendRelayed } from '../../lib/reports/approvals/relayed.js';
import { toApprovalRecord } from '../../lib/stores/approvals/approval-event.js';
import {
  archiveFiles,
  archiveFolder,
  expectRestorable,
  expectSound,
  findings,
  historyOf,
  testS3Archive,
} from '../support/archives.js';
import { describeWithMoto } from '../support/aws.js';
import { DRIVERS } from '../support/databases.js';
import { describeWithPython, PYTHON } from '../support/needs.js';
import { type Files, type ProjectOptions, sources, testProject } from '../support/project.js';
import { playScenario } from '../support/scenario.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { killingStores } from './killing.js';
import { textOfObject, traces } from './traces.js';

const ADA = ['Ada Example', 'ada@example.com'];
const ERASE = ['erase', 'customers_snapshot', '1', '--reason', 'request 17', '--yes', '--columns'];
const CHECKED = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };

const snapshot = (table: string, config = {}): Files => ({
  [`snapshots/${table}.yml`]: JSON.stringify({
    snapshots: [
      { name: `${table}_snapshot`, relation: `source('app', '${table}')`, config: { ...CHECKED, ...config } },
    ],
  }),
});
const current = (table: string) => `(select * from {{ ref('${table}_snapshot') }} where dbt_valid_to is null)`;
const report = (model: string, options = ''): Files => ({
  'models/owed.sql': model,
  'annals.yml': `reports:\n  debts: {model: owed${options}}\n`,
});

const SHOP = `
  create table app.customers (id int primary key, name text, email text, town text);
  insert into app.customers values (1, 'Ada Example', 'ada@example.com', 'Leeds'), (2, 'Bo Other', 'nada@example.com', 'Leeds');
  create table app.invoices (id int primary key, customer_id int, town text, note text, amount int);
  insert into app.invoices values
    (1, 2, 'Leeds', 'to nada@example.com', 200), (2, 1, 'Leeds', 'to ADA@EXAMPLE.COM.', 100), (3, 2, 'York', 'gift of Ada Example', 5)`;
const OWED = `select c.id, c.email, sum(i.amount) as amount from ${current('customers')} as c join ${current('invoices')} as i on i.customer_id = c.id group by 1, 2`;

async function shop({ files, ...options }: ProjectOptions = {}, script = SHOP) {
  const project = await testProject({
    ...options,
    files: {
      ...sources('customers', 'invoices'),
      ...snapshot('customers'),
      ...snapshot('invoices'),
      ...report(OWED),
      ...files,
    },
  });
  await project.sql(script);
  await project.annals('build');
  const batches = () => project.sql('select count(*) from annals.batches');
  const expectNoNewVersion = async () => {
    const before = await batches();
    await project.sql('update app.customers set name = name; update app.invoices set amount = amount');
    await project.annals('build');
    expect(await batches()).toEqual(before);
  };
  return { ...project, expectNoNewVersion };
}

describe('erase --columns', () => {
  it.each(DRIVERS)('plays its scenario on %s', (driver) => playScenario('erasure/columns.json', { driver }));

  it('shows what it found and cannot reach, and changes nothing until it is confirmed', async () => {
    const project = await shop();
    const before = await historyOf(project);
    const { status, output } = await project.cli(...ERASE.filter((word) => word !== '--yes'), 'name,email,town');
    expect(status).not.toBe(0);
    expect(output).toMatch(/invoices_snapshot +snapshot +note +2/);
    expect(output).toMatch(/debts +report +email +1/);
    expect(output).toMatch(/1 report version replays.*cannot reach:\n +app.customers: the source.*backups.*exports/s);
    for (const value of ADA) expect(output).not.toContain(value);

    expect((await project.cli(...ERASE, 'name,emial')).output).toContain('Did you mean email');
    expect((await project.cli(...ERASE, ' ,')).output).toContain('--columns needs names');
    expect((await project.cli(...ERASE.with(2, '9'), 'name')).output).toContain('no version whose id is 9');
    expect((await project.cli(...ERASE.with(4, 'for ada example'), 'name')).output).toContain('Name the request');
    expect(await historyOf(project)).toEqual(before);
  });

  it("replaces a common value only in the key's rows, and a distinctive one within texts", async () => {
    const project = await shop();
    await project.annals(...ERASE, 'name, email,town');
    const [[name, email, town] = []] = await project.sql(
      'select name, email, town from analytics.customers_snapshot where id = 1',
    );
    expect(await project.sql('select id, town, note from analytics.invoices_snapshot order by 1')).toEqual([
      ['1', 'Leeds', 'to nada@example.com'],
      ['2', town, `to ${email?.toUpperCase()}.`],
      ['3', 'York', `gift of ${name}`],
    ]);
    expect(town).toMatch(/^Erased-[a-z]{16}$/);
    expect(await project.sql('select name, town from analytics.customers_snapshot where id = 2')).toEqual([
      ['Bo Other', 'Leeds'],
    ]);
    await project.expectNoNewVersion();

    await project.sql(`
      update app.customers set email = 'ada@new.example' where id = 1;
      insert into app.invoices values (4, 2, 'Leeds', 'again for Ada Example!', 1)`);
    await project.annals('build');
    expect(await project.sql('select count(distinct email) from analytics.customers_snapshot where id = 1')).toEqual([
      ['2'],
    ]);
    expect(await traces(project, ['Ada Example', ' ada@example.com', 'ada@new'])).toEqual([]);
    expect(await project.annals(...ERASE, 'name,email,town')).toMatchObject({ run: null, filesRemoved: 0 });
    await expectSound(project);
  });

  it("leaves a namesake's rows, and gives another database other tokens", async () => {
    const script = `${SHOP}; update app.customers set name = 'Ada Example'`;
    const tokens = [];
    for (const project of [await shop({}, script), await shop({}, script)]) {
      await project.annals(...ERASE, 'name');
      const [own, other] = await project.sql('select name from analytics.customers_snapshot order by id');
      expect([other, ...(await project.sql('select note from analytics.invoices_snapshot where id = 3'))]).toEqual([
        ['Ada Example'],
        ['gift of Ada Example'],
      ]);
      tokens.push(own);
    }
    expect(tokens[0]).not.toEqual(tokens[1]);
  });

  it('ties rows to the key by the data where no name does, and not by an id of something else', async () => {
    const project = await shop(
      {
        files: {
          'models/copy.sql': `{{ config(materialized='table') }} select id, spouse_customer_id, town, born as dob, 38 as amount from ${current('customers')} as c`,
          'models/billed.sql': `{{ config(materialized='table') }} select i.id, c.email, c.town from ${current('customers')} as c join ${current('invoices')} as i on i.customer_id = c.id`,
        },
      },
      `${SHOP};
      alter table app.customers add spouse_customer_id int, add born date, add age int;
      update app.customers set spouse_customer_id = 3 - id, born = date '1985-12-09' + id, age = 37 + id`,
    );
    await project.annals(...ERASE, 'email,town,born,age');
    expect(
      await project.sql(`select id, town = 'Leeds', dob > '1985-01-01', amount from analytics.copy order by 1`),
    ).toEqual([
      ['1', 'false', 'false', '38'],
      ['2', 'true', 'true', '38'],
    ]);
    expect(await project.sql(`select id from analytics.billed where town = 'Leeds' order by 1`)).toEqual([
      ['1'],
      ['3'],
    ]);
  });

  it('gives each type a token that fits, also the type that a column had earlier', async () => {
    const cells = {
      'initials char(2)': 'AE',
      'code varchar(12)': 'ZX-99887766',
      'born date': '1985-12-10',
      'seen timestamptz': '2020-02-03 04:05:06+00',
      'age smallint': '38',
      'height numeric(3,2)': '1.70',
      'phone bigint': '447700900123',
      'device uuid': '6ba7b810-9dad-11d1-80b4-00c04fd430c8',
      'address inet': '192.0.2.44',
      'extra jsonb': '{"no": 7, "street": "12 Analytical Row"}',
      'aliases text[]': '{"Countess Ada",AAL}',
      'photo bytea': '\\xfeedface',
      'smokes boolean': 'true',
    };
    const names = Object.keys(cells).map((one) => one.split(' ')[0]);
    const project = await shop(
      {},
      `${SHOP};
      alter table app.customers ${Object.keys(cells).map((one) => `add ${one}`)};
      update app.customers set (${names}) = (${Object.values(cells).map((text) => `'${text}'`)}) where id = 1`,
    );
    await project.sql(
      `alter table app.customers alter phone type text; update app.customers set town = 'York' where id = 1`,
    );
    await project.annals('build');
    await project.annals(...ERASE, names.join());

    const rows = await project.sql(
      `select distinct ${names.map((name) => `${name}::text`)} from analytics.customers_snapshot where id = 1`,
    );
    expect(rows).toHaveLength(1);
    expect(rows[0]?.map((token, index) => token !== null && token !== Object.values(cells)[index])).toEqual(
      names.map((name) => name !== 'smokes'),
    );
    expect(
      await traces(project, [
        '99887766',
        '1985-12-10',
        '447700900123',
        '6ba7b810',
        '192.0.2.44',
        'Analytical',
        'Countess',
      ]),
    ).toEqual([]);
    await project.expectNoNewVersion();
    await expectRestorable(project);
  });

  it('hashes ids again, where the key itself is erased', async () => {
    const model = `select md5(email) as person, md5(id::text || '-' || name) as surrogate, dbt_scd_id as source_id from ${current('customers')} as c`;
    const project = await shop({ files: { ...snapshot('customers', { unique_key: 'email' }), ...report(model) } });
    const ids = (
      await project.sql(`select * from analytics.owed where person = md5('ada@example.com')`)
    ).flat() as string[];
    const erase = ERASE.with(2, 'ada@example.com');
    expect(await project.annals(...erase, 'email')).toMatchObject({ replayed: 1, unreplayable: [] });
    expect(await project.annals(...erase, 'email,name')).toMatchObject({ replayed: 1, unreplayable: [] });
    expect(await traces(project, ['Ada Example', ...ids])).toEqual([]);
    expect(
      await project.sql(
        `select bool_and(dbt_scd_id = md5(email || '|' || dbt_updated_at)) from analytics.customers_snapshot`,
      ),
    ).toEqual([['true']]);
    await project.expectNoNewVersion();
    await expectRestorable(project);
  });

  it('follows the new ids in what a late extract noted, and in an archive that is started anew', async () => {
    const config = { unique_key: 'email', strategy: 'timestamp', updated_at: 'at', check_cols: undefined };
    const project = await testProject({
      files: {
        ...sources('customers'),
        ...snapshot('customers', config),
        '2026-01-10.csv': 'email,town,at\nada@example.com,York,2026-01-05\n',
      },
    });
    await project.sql(
      `create table app.customers as select 'ada@example.com' as email, 'Leeds' as town, timestamp '2025-12-01' as at`,
    );
    await project.annals('snapshot', '--at', '2026-01-01');
    await project.sql(`update app.customers set town = 'Hull', at = '2026-01-18'`);
    await project.annals('snapshot', '--at', '2026-01-20');
    await project.annals('backfill', 'customers_snapshot', '2026-01-10.csv');
    const sighted = () => project.sql('select unnest(id_hashes) from annals.sightings');
    const before = (await sighted()).flat() as string[];
    expect(before).not.toEqual([]);

    await project.annals(...ERASE.with(2, 'ada@example.com'), 'email,town');
    expect(await traces(project, ['ada@', 'York', ...before])).toEqual([]);
    expect(
      await project.sql(`
      select count(*) from analytics.customers_snapshot, annals.sightings
      where left(annals.salted(table_id::text, dbt_scd_id), 16) = any(id_hashes)`),
    ).toEqual([[String(before.length)]]);
    await expectSound(project);
    const place = scratchFolder();
    await project.annals('restore', '--new-archive', '--archive', place);
    await expectSound(project, '--archive', place);
  });

  it('names the versions whose logic reads an erased value', async () => {
    const project = await shop({
      files: {
        ...report(`select id, length(name) as letters from ${current('customers')} as c`),
        'models/parts.sql': `select id, 100 / (16 - length(split_part(name, '-', 2))) as part from ${current('customers')} as c`,
        'models/live.sql': `select id, email from {{ source('app', 'customers') }}`,
        'annals.yml': 'reports:\n  debts: {model: owed}\n  a_failing: {model: parts}\n  contacts: {model: live}\n',
      },
      driver: 'data-api',
    });
    expect(await project.annals(...ERASE, 'name,email')).toMatchObject({
      unreplayable: [{ report: 'a_failing' }, { report: 'debts', period: 'all', version: 1 }],
      unchecked: [{ report: 'contacts' }],
    });
    await project.annals('build', '--select', 'live+');
    expect(await project.sql('select max(version) from analytics_history.contacts')).toEqual([['1']]);
  });

  it('records what the capture log has first, and leaves nothing in it', async () => {
    const project = await shop({ files: snapshot('customers', { meta: { annals: { capture: true } } }) });
    await project.sql(`update app.customers set email = 'ada@second.example' where id = 1`);
    await project.sql(`update app.customers set town = 'Hull' where id = 2`);
    expect(await project.annals(...ERASE, 'name,email')).toMatchObject({ logs: ['customers_snapshot'] });
    expect(await traces(project, ['Ada Example', 'ada@second'])).toEqual([]);
    await project.sql(`update app.customers set town = 'Hull' where id = 1`);
    await project.annals('build');
    expect(await project.sql('select count(*) from analytics.customers_snapshot')).toEqual([['5']]);
    expect(await traces(project, ['Ada Example', 'ada@second'])).toEqual([]);
  });

  it("has the approvals function take an erasure's event, and none that the ledger does not bear out", async () => {
    const stores = {};
    const project = await shop({ stores });
    await project.annals('approve', 'debts', '1', '--by', 'finance');
    const { database } = project;
    const approvals = ledgerApprovals(database);
    const scope = await findScope(database, { project: 'shop', targetSchema: 'analytics' });
    const session = { database, approvals, scope, project: { manifest: { nodes: {}, timezone: 'UTC' } } } as never;
    const append = async (record) => {
      const forged = toApprovalRecord({ ...JSON.parse(record.body), previousDigest: '0'.repeat(64) });
      await expect(appendRelayed(session, forged)).rejects.toThrow('no erasure has replaced that digest');
      return appendRelayed(session, record);
    };
    Object.assign(stores, { approvals: { ...approvals, append } });
    expect(await project.annals(...ERASE, 'email')).toMatchObject({ approvalEvents: 1 });
  });

  it('lets a quorum be completed that began before it', async () => {
    const project = await shop({ files: report(OWED, ', approvers: [ana, ben], quorum: 2') });
    await project.annals('approve', 'debts', '1', '--by', 'ana');
    expect(await project.annals(...ERASE, 'name,email')).toMatchObject({ approvalEvents: 1 });
    await project.annals('approve', 'debts', '1', '--by', 'ben');
    expect(await project.sql('select approved_by from annals.approved_versions')).toEqual([['ana, ben']]);
    await expectSound(project);
  });

  it('refuses while the rows differ from the archive, which it would replace', async () => {
    const project = await shop();
    await project.tamper('update analytics.invoices_snapshot set amount = 1 where id = 1');
    expect((await project.cli(...ERASE, 'name,email')).output).toContain('the two differ');
    expect(await project.sql('select count(*) from annals.token_erasures')).toEqual([['0']]);
  });
});

const WITH_LOGIC: Files = {
  'seeds/discounts.csv': 'email,town,discount\nada@example.com,Leeds,10\nnada@example.com,Leeds,20\n',
  ...report(`
    select c.id, c.email, d.discount, c.name = 'Ada Example' as is_founder
    from ${current('customers')} as c join {{ ref('discounts') }} as d using (email)`),
};
const IN_LOGIC = ['Ada Example', '"ada@example', ',ada@example', '(ada@example'];

describe('erase --columns, with the person in a seed and in SQL', () => {
  it('writes the entries of the journal again, and verify tells that from a forgery', async () => {
    const project = await shop({ files: WITH_LOGIC });
    await project.annals('approve', 'debts', '1', '--by', 'finance');
    const { head } = await findings(project);
    const erased = await project.annals(...ERASE, 'name,email');
    expect(erased).toMatchObject({ replayed: 1, unreplayable: [], approvalEvents: 1 });
    expect(erased.unreached).toEqual(
      expect.arrayContaining([
        { name: 'discounts', kind: 'seed' },
        { name: 'owed', kind: 'sql' },
      ]),
    );
    expect(await traces(project, IN_LOGIC)).toEqual([]);
    await expectSound(project, '--expect-head', head.hash);
    const copy = await expectRestorable(project);
    expect(await copy.annals('replay', 'debts', '--logic-of', '1', '--data-of', '1')).toMatchObject({ reproduces: 1 });
    await project.annals('seed');
    expect(await traces(project, IN_LOGIC)).toEqual([]);

    const [first = ''] = archiveFiles(project, /journal/);
    const { sha256, entry } = JSON.parse(readFileSync(first, 'utf8'));
    writeFileSync(first, encodeEntry({ ...entry, records: [], rewrites: entry.rewrites ?? sha256 }).content);
    expect((await findings(project)).text).toContain('no erasure on record wrote it again');
  });

  it('brings a database from before the erasure up to it', async () => {
    const project = await shop({ files: WITH_LOGIC });
    await project.annals('approve', 'debts', '1', '--by', 'finance');
    const backup = await testProject({ from: project.root });
    await backup.annals('restore');
    await backup.sql('create view analytics.mine as select * from analytics.customers_snapshot');
    await project.sql(`alter table app.customers add tier text; update app.customers set town = 'Hull' where id = 1`);
    await project.annals('build');
    await project.annals(...ERASE, 'name,email');

    for (const file of archiveFiles(backup)) backup.write({ [file.slice(backup.root.length + 1)]: null });
    cpSync(archiveFolder(project), archiveFolder(backup), { recursive: true });
    await backup.annals('restore', '--accept-other-database');
    expect(await traces(backup, IN_LOGIC)).toEqual([]);
    expect(await historyOf(backup)).toEqual(await historyOf(project));
    expect(await backup.sql('select count(*) from analytics.mine')).toEqual([['3']]);
  });

  it('repeats the erasure in a copy of the archive from before it', async () => {
    const project = await shop({ files: WITH_LOGIC });
    const older = scratchFolder();
    cpSync(archiveFolder(project), older, { recursive: true });
    await project.annals(...ERASE, 'name,email');
    rmSync(archiveFolder(project), { recursive: true });
    cpSync(older, archiveFolder(project), { recursive: true });
    await project.annals('snapshot');
    expect(await traces(project, IN_LOGIC)).toEqual([]);
    await expectSound(project);
  });

  it('is finished by the same command, wherever it is killed', async () => {
    const { stores, folder, untilDone } = killingStores();
    const project = await shop({ files: { ...WITH_LOGIC, 'snapshots/invoices.yml': null }, stores });
    await project.annals('approve', 'debts', '1', '--by', 'finance');

    const approved = new Set();
    const writes = await untilDone(project.database, 1, async () => {
      approved.add(String(await project.sql('select count(*) from analytics_history.debts_approved')));
      return project.cli(...ERASE, 'name,email');
    });
    expect(approved).toEqual(new Set(['2']));
    expect(writes).toEqual(expect.arrayContaining(['annals.apply', 'insert into annals.approvals', 'vacuum']));
    expect(writes.length).toBeGreaterThan(15);
    expect(await traces(project, IN_LOGIC, folder)).toEqual([]);
    expect(await project.sql(`select body::jsonb->>'action' from annals.approvals order by sequence`)).toEqual([
      ['approve'],
      ['erase'],
    ]);
    await expectSound(project);
  });
});

describeWithPython('the evidence after erase --columns', () => {
  it('checks, for an approval that was replaced and through two erasures', async () => {
    const project = await shop();
    await project.annals('approve', 'debts', '1', '--by', 'finance');
    await project.sql('update app.invoices set amount = 7');
    await project.annals('build');
    await project.annals('approve', 'debts', '2', '--by', 'finance');
    await project.annals(...ERASE, 'email');
    await project.annals(...ERASE.with(2, '2'), 'email');
    expect((await project.cli('versions', 'debts')).output).toContain('approved by finance');
    await project.annals('versions', 'debts', '--evidence', 'evidence');
    const check = spawnSync(PYTHON ?? '', [join(project.root, 'evidence', 'check.py')], { encoding: 'utf8' });
    expect(check.stdout).toMatch(/approved version: 2\n.*\nOK/);
    await project.annals('revoke', 'debts', '--by', 'finance');
    expect(await project.sql('select count(*) from analytics_history.debts_approved')).toEqual([['0']]);
  });
});

describeWithMoto('an erasure in S3', () => {
  it.each(['--columns=name,email', '--delete-rows'])(
    'with %s leaves the values in no version of any object',
    async (way) => {
      const { client, Bucket, archive } = await testS3Archive();
      const project = await shop({ files: WITH_LOGIC, stores: { archive } });
      await project.annals(...ERASE.slice(0, -1), way);
      // Only tokens reach the name in the model's SQL.
      const sought = way === '--delete-rows' ? IN_LOGIC.slice(1) : IN_LOGIC;
      const { Versions = [] } = await client.send(new ListObjectVersionsCommand({ Bucket }));
      for (const { Key = '', VersionId } of Versions) {
        const { Body } = await client.send(new GetObjectCommand({ Bucket, Key, VersionId }));
        const text = await textOfObject(Key, (await Body?.transformToByteArray()) ?? new Uint8Array());
        expect(
          sought.filter((value) => text.includes(value)),
          Key,
        ).toEqual([]);
      }
      await expectSound(project);
    },
  );
});
