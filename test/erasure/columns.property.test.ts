import fc from 'fast-check';
import { expect, it } from 'vitest';
import { expectRestorable, expectSound } from '../support/archives.js';
import { sources, type TestProject, testProject } from '../support/project.js';
import { traces } from './traces.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 20260101);
const STORIES = Number(process.env.ANNALS_TEST_STORIES ?? 2);

const PEOPLE = [1, 2, 3];
const SURNAMES = ['', "O'Hara", 'Müller', 'Zhang'];
const nameOf = (id: number, turn: number) => `Person${turn} ${SURNAMES[id]}`;
const emailOf = (id: number, turn: number) => `p${id}t${turn}@example.com`;
const quoted = (text: string) => `'${text.replaceAll("'", "''")}'`;

const story = fc.record({
  key: fc.constantFrom('id', 'email', ['id', 'email']),
  strategy: fc.constantFrom('check', 'timestamp'),
  hardDeletes: fc.constantFrom('ignore', 'invalidate', 'new_record'),
  timezone: fc.constantFrom('UTC', 'Europe/Berlin'),
  /** How the report gets the invoices: from a snapshot, or tracked with or without a key. */
  invoices: fc.constantFrom('snapshot', 'keyed', 'bag'),
  materialized: fc.constantFrom('view', 'table'),
  logKey: fc.constantFrom('id', 'email'),
  erased: fc.constantFrom(...PEOPLE),
  events: fc.array(
    fc.record({
      kind: fc.constantFrom('rename', 'move', 'invoice', 'invoice', 'leave', 'column', 'retype', 'undo', 'approve'),
      id: fc.constantFrom(...PEOPLE),
    }),
    { minLength: 3, maxLength: 5 },
  ),
});

type Story = typeof story extends fc.Arbitrary<infer T> ? T : never;

function filesOf({ key, strategy, hardDeletes, timezone, invoices, materialized, logKey }: Story) {
  const config = {
    unique_key: key,
    strategy,
    hard_deletes: hardDeletes,
    ...(strategy === 'check' ? { check_cols: 'all' } : { updated_at: 'at' }),
  };
  const snapshots = [
    { name: 'customers_snapshot', relation: "source('app', 'customers')", config },
    {
      name: 'invoices_snapshot',
      relation: "source('app', 'invoices')",
      config: { unique_key: 'id', strategy: 'check', check_cols: 'all' },
    },
  ];
  const billed =
    invoices === 'snapshot'
      ? "(select * from {{ ref('invoices_snapshot') }} where dbt_valid_to is null)"
      : "{{ source('app', 'invoices') }}";
  return {
    ...sources('customers', 'invoices'),
    'snapshots/all.yml': JSON.stringify({ snapshots: snapshots.slice(0, invoices === 'snapshot' ? 2 : 1) }),
    'seeds/rates.csv': `email,rate\n${PEOPLE.map((id) => `${emailOf(id, 0)},${id}\n`).join('')}`,
    'models/owed.sql': `{{ config(materialized='${materialized}') }}
      select c.tier, md5(c.email) as person, c.id, c.name || ' <' || c.email || '>' as contact, c.town,
        sum(i.amount * coalesce(r.rate, 1)) as amount
      from {{ ref('customers_snapshot') }} as c
      join ${billed} as i on lower(i.sent_to) = c.email
      left join {{ ref('rates') }} as r using (email)
      where c.dbt_valid_to is null
      group by 1, 2, 3, 4, 5`,
    'models/log.sql': `{{ config(materialized='incremental', full_refresh=false, unique_key='${logKey}') }}
      select id, name, email, town from {{ source('app', 'customers') }}`,
    'annals.yml': JSON.stringify({
      timezone,
      reports: { debts: { model: 'owed', period: ['tier'], track: invoices !== 'snapshot' } },
    }),
  };
}

function invoicesIn({ invoices }: Story) {
  return invoices === 'snapshot' ? 'analytics.invoices_snapshot' : 'analytics_tracked.app__invoices';
}

/** Gives every name and address that the erased person has had, and their key. */
async function play(project: TestProject, { key, invoices, erased, events }: Story) {
  let day = 1;
  const at = () => `2026-01-${String(day).padStart(2, '0')}T00:00:00Z`;
  const invoice = (id: number) => `
    insert into app.invoices select ${day * 10 + id}, id, upper(email), 'For ' || name || ', with thanks', ${day} from app.customers where id = ${id}`;
  await project.sql(`
    create table app.customers (id int, name text, email varchar(40), town text, tier text, at timestamp);
    create table app.invoices (id int ${invoices === 'bag' ? '' : 'primary key'}, customer_id int, sent_to text, note text, amount int);
    insert into app.customers values ${PEOPLE.map((id) => `(${id}, ${quoted(nameOf(id, 0))}, '${emailOf(id, 0)}', 'Leeds', 't${id % 2}', '2025-12-01')`)};
    ${PEOPLE.map(invoice).join(';')}`);
  await project.annals('build', '--at', at());
  await project.annals('approve', 'debts', `t${erased % 2}`, '1', '--by', 'finance');

  const values = [nameOf(erased, 0), emailOf(erased, 0)];
  for (const { kind, id } of events) {
    day++;
    const update = (change: string) => `update app.customers set ${change}, at = '${at()}' where id = ${id}`;
    const changes = {
      rename: update(`name = ${quoted(nameOf(id, day))}${key === 'id' ? `, email = '${emailOf(id, day)}'` : ''}`),
      move: update(`town = 'Town${day}'`),
      undo: update(`name = ${quoted(nameOf(id, day))}, town = 'Wrong${day}'`),
      invoice: invoice(id),
      leave: `delete from app.customers where id = ${id} and id <> 1`,
      column: `alter table app.customers add extra_${day} int default 1`,
      retype: 'alter table app.customers alter email type text, alter id type bigint',
      approve: 'select',
    };
    await project.sql(changes[kind]);
    const hasChanged = (await project.annals('build', '--at', at(), '--allow-mass-delete')).nodes.some(
      ({ name, opened }) => name === 'customers_snapshot' && opened > 0,
    );
    if (id === erased) values.push(nameOf(id, day), emailOf(id, day));
    if (kind === 'approve') await project.annals('approve', 'debts', `t${id % 2}`, 'latest', '--by', 'finance');
    if (kind === 'undo' && hasChanged) {
      await project.annals('undo', 'customers_snapshot', '--at', at());
      await project.annals('build', '--at', at().replace('T00', 'T01'));
    }
  }
  return { values, key: [key].flat().map((part) => (part === 'id' ? String(erased) : emailOf(erased, 0))) };
}

it.each(fc.sample(story, { seed: SEED, numRuns: STORIES }).map((one) => [JSON.stringify(one), one] as const))(
  'erases a person everywhere, and keeps the books: %s',
  async (_, drawn) => {
    const project = await testProject({ files: filesOf(drawn) });
    const { values, key } = await play(project, drawn);
    const hashes = (await project.sql(`select md5(${quoted(emailOf(drawn.erased, 0))})`)).flat() as string[];
    const sought = [...values, ...hashes, `${SURNAMES[drawn.erased]}`];
    const books = async () => ({
      figures: await project.sql(
        'select annals_period, annals_version, id, amount from analytics_history.debts_rows order by 1, 2, 3, 4',
      ),
      approved: await project.sql('select period, version, approved_by from annals.approved_versions order by 1'),
      versions: await project.sql(
        'select id, dbt_valid_from, dbt_valid_to from analytics.customers_snapshot order by 1, 2, 3',
      ),
      distinct: await project.sql(
        'select count(distinct name), count(distinct email) from analytics.customers_snapshot',
      ),
      others: await project.sql(`
        select kept::text from analytics.customers_snapshot as kept where id <> ${drawn.erased}
        union all select kept::text from analytics_history.debts_rows as kept where id <> ${drawn.erased}
        union all select row(id, name, email, town)::text from analytics.log where id <> ${drawn.erased} order by 1`),
      invoices: await project.sql(`
        select id, sent_to, note from ${invoicesIn(drawn)} where customer_id <> ${drawn.erased} order by 1`),
      logged: await project.sql('select count(*) from analytics.log'),
    });
    const before = await books();
    const places = (await traces(project, sought)).join();
    for (const place of ['customers_snapshot', 'log', 'debts_rows', 'annals.uploads', '.parquet'])
      expect(places).toContain(place);
    const towns = () =>
      project.sql(`
        select town from (
          select id, town from analytics.customers_snapshot
          union all select id, town from analytics.log
          union all select id, town from analytics_history.debts_rows
        ) as kept where id = ${drawn.erased} and town !~* '^erased-'`);
    expect(await towns()).not.toEqual([]);

    const erased = await project.annals(
      'erase',
      'customers_snapshot',
      ...key,
      '--columns',
      'name,email,town',
      '--reason',
      'request 17',
      '--yes',
    );
    expect(erased).toMatchObject({ unreplayable: [], unchecked: [] });
    expect(await traces(project, sought)).toEqual([]);
    expect(await towns()).toEqual([]);
    expect(await books()).toEqual(before);
    await expectSound(project);
    const copy = await expectRestorable(project);
    for (const [period, version] of await copy.sql(
      'select annals.period_name(period), version from annals.report_versions',
    )) {
      const replayed = await copy.annals(
        'replay',
        'debts',
        `${period}`,
        '--logic-of',
        `${version}`,
        '--data-of',
        `${version}`,
      );
      expect(replayed.reproduces).toBe(Number(version));
    }

    project.write({ 'models/later.sql': filesOf(drawn)['models/log.sql'] });
    await project.sql('update app.customers set id = id; update app.invoices set id = id');
    await project.annals('build');
    expect(await books()).toEqual(before);
    expect(await traces(project, sought)).toEqual([]);
  },
  180_000,
);
