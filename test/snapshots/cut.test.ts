import { describe, expect, it } from 'vitest';
import { type Database, OutcomeUnknownError } from '../../lib/database/database.js';
import { DRIVERS, type Driver, describeWithServer } from '../support/databases.js';
import { neighbour, SERVER_DRIVERS, untilWaited, withLocks } from '../support/neighbours.js';
import { type Files, sources, testProject } from '../support/project.js';

const MOVE =
  'update app.cash set amount = amount - 1 where id = 1; update app.bank set amount = amount + 1 where id = 1';
const TOTAL = `
  select sum(amount) from (
    select amount from analytics.cash_history where dbt_valid_to is null
    union all select amount from analytics.bank_history where dbt_valid_to is null
  ) as both_tables`;
const STAGED = "select count(*) from pg_class where relname like 'staged\\_%' and relkind = 'r'";

function snapshot(name: string, query: string, config = ''): Files {
  const always = "unique_key='id', strategy='check', check_cols='all', hard_deletes='invalidate'";
  const block = `{% snapshot ${name} %} {{ config(${always}, ${config}) }} ${query} {% endsnapshot %}`;
  return { [`snapshots/${name}.sql`]: block };
}

const of = (table: string, config = '') =>
  snapshot(`${table}_history`, `select * from {{ source('app', '${table}') }}`, config);

/** Each snapshot's post-hook moves money, so the two tables differ between any two reads. */
const MOVING = { ...of('bank', `post_hook="${MOVE}"`), ...of('cash', `post_hook="${MOVE}"`) };

async function accounts(files: Files, driver?: Driver) {
  const project = await testProject({ files: { ...sources('bank', 'cash', 'other'), ...files }, driver });
  await project.sql(`
    create table app.cash (id int primary key, amount int); create table app.bank (like app.cash including all);
    insert into app.cash values (1, 500), (2, 100); insert into app.bank values (1, 400)`);
  return project;
}

/** Does something once, right after the next cut has committed. */
function afterCut(database: Database, action: () => Promise<unknown>) {
  const submit = database.submit.bind(database);
  database.submit = async (statement, options) => {
    const answer = await submit(statement, options);
    if (statement.text.includes('take_cut')) {
      database.submit = submit;
      await action();
    }
    return answer;
  };
}

const remarks = ({ nodes }) =>
  nodes.flatMap(({ warnings, ownMoment }) => [...warnings, ...(ownMoment ? [ownMoment] : [])]);

describe.each(DRIVERS)('the snapshots of a run on %s', (driver) => {
  it('read at one moment: at first, by row age, and when the columns change', async () => {
    const project = await accounts(MOVING, driver);
    for (const change of ['select', 'select', 'alter table app.bank add note text', 'select']) {
      await project.sql(change);
      const result = await project.annals('snapshot');
      expect(result.nodes.map(({ name }) => name).sort()).toEqual(['bank_history', 'cash_history']);
      expect(remarks(result)).toEqual(change === 'select' ? [] : [expect.stringContaining('note was added')]);
      expect(await project.sql(TOTAL)).toEqual([['1000']]);
    }
    expect(await project.sql('select count(*) from analytics.bank_history')).toEqual([['4']]);
    expect(await project.sql(STAGED)).toEqual([['0']]);
    await project.annals('verify');
  });

  it('keep their moment when the process dies after the cut', async () => {
    const project = await accounts(MOVING, driver);
    await project.annals('snapshot');
    afterCut(project.database, () => Promise.reject(new Error('killed')));
    expect((await project.cli('snapshot', '--run-key', 'tonight')).status).toBe(1);
    await project.sql('update app.cash set amount = 0');

    expect(remarks(await project.annals('snapshot', '--run-key', 'tonight'))).toEqual([]);
    expect(await project.sql(TOTAL)).toEqual([['1000']]);
    await project.annals('snapshot');
    expect(await project.sql('select amount from analytics.cash_history where id = 2 order by 1')).toEqual([
      ['0'],
      ['100'],
    ]);
  });
});

describe('the cut', () => {
  it('is taken once although its reply is lost', async () => {
    const project = await accounts(MOVING);
    afterCut(project.database, () => Promise.reject(new OutcomeUnknownError(null)));
    expect(remarks(await project.annals('snapshot'))).toEqual([]);
    expect(await project.sql(TOTAL)).toEqual([['1000']]);
  });

  it.each([
    ['is missing', "select * from {{ source('app', 'other') }}", 'does not exist'],
    ['fails on a row', "select id, 1 / (id - 2) as share from {{ source('app', 'cash') }}", 'division by zero'],
    [
      'fails in its template',
      '{% if execute %}{{ exceptions.raise_compiler_error("no") }}{% endif %} select 1 as id',
      'no',
    ],
  ])('goes on without a source that %s', async (_, query, message) => {
    const project = await accounts({ ...MOVING, ...snapshot('broken', query) });
    const { nodes } = JSON.parse((await project.cli('snapshot', '--json')).stdout);
    expect(nodes.filter(({ error }) => error)).toMatchObject([
      { name: 'broken', error: { message: expect.stringContaining(message) } },
    ]);
    expect(await project.sql(TOTAL)).toEqual([['1000']]);
  });

  it('waits for the views and tests of all members, and leaves out one that is held back', async () => {
    const project = await accounts({
      ...of('bank', `post_hook="${MOVE}"`),
      'models/stg_cash.sql': "select * from {{ source('app', 'cash') }}",
      ...snapshot('cash_history', "select * from {{ ref('stg_cash') }}"),
      'models/bad.sql': 'select 1 as id',
      'tests/fails.sql': "select * from {{ ref('bad') }}",
      ...snapshot('held_back', "select * from {{ ref('bad') }}", 'pre_hook=before_begin("drop table app.cash")'),
    });
    const { nodes } = JSON.parse((await project.cli('build', '--json')).stdout);
    expect(nodes.find(({ name }) => name === 'held_back').status).toBe('skipped');
    expect(await project.sql(TOTAL)).toEqual([['1000']]);
  });

  it('renders each template once', async () => {
    const counting = '{% if execute %}{% do run_query("select nextval(\'app.renders\')") %}{% endif %} select 1 as id';
    const project = await accounts({ ...of('cash'), ...snapshot('counting', counting) });
    await project.sql('create sequence app.renders');
    await project.annals('snapshot');
    expect(await project.sql('select last_value from app.renders')).toEqual([['1']]);
  });

  it('serves a snapshot whose pre-hook leaves its source alone, and no other', async () => {
    const project = await accounts({ ...MOVING, ...of('cash', `pre_hook="select 1", post_hook="${MOVE}"`) });
    expect(remarks(await project.annals('snapshot'))).toEqual([]);
    expect(await project.sql(TOTAL)).toEqual([['1000']]);

    project.write(of('cash', 'pre_hook="insert into app.cash values (3, 7)"'));
    expect(remarks(await project.annals('snapshot'))).toEqual([
      expect.stringMatching(/^cash_history .* its pre-hooks/),
    ]);
    expect(await project.sql('select amount from analytics.cash_history where id = 3')).toEqual([['7']]);
  });

  it('cannot hold what a volatile function reads, and the record says so', async () => {
    const project = await accounts({ ...of('cash'), ...of('other') });
    await project.sql(`
      create function app.held() returns int language sql as 'select amount from app.bank';
      create view app.other as select id, app.held() from app.bank`);
    expect(remarks(await project.annals('snapshot'))).toEqual([expect.stringContaining('other_history calls held()')]);
    await project.sql('alter function app.held stable');
    expect(remarks(await project.annals('snapshot'))).toEqual([]);
  });

  it('holds for a captured snapshot that dbt has written in between', async () => {
    const captured = `meta={'annals': {'capture': true}}, post_hook="${MOVE}"`;
    const project = await accounts({ ...of('bank', captured), ...of('cash', captured) });
    await project.annals('snapshot');
    for (const table of ['bank', 'cash'])
      await project.sql(`update analytics.${table}_history set dbt_valid_to = now() where id = 1`);
    expect(remarks(await project.annals('snapshot')).join()).not.toContain('later than');
    expect(await project.sql(TOTAL)).toEqual([['1000']]);
  });

  it('cannot hold what the run builds, and the record says so', async () => {
    const project = await accounts({
      ...of('cash'),
      'models/copied.sql': "{{ config(materialized='table') }} select * from {{ source('app', 'bank') }}",
      ...snapshot('of_copy', "select * from {{ ref('copied') }}"),
      'models/derived.sql': "{{ config(materialized='table') }} select id from {{ ref('cash_history') }}",
      ...snapshot('of_derived', "select * from {{ ref('derived') }}"),
    });
    const { run, nodes } = await project.annals('build');
    expect(Object.fromEntries(nodes.flatMap(({ name, ownMoment }) => (ownMoment ? [[name, ownMoment]] : [])))).toEqual({
      of_copy: expect.stringContaining('reads copied, which this run built'),
      of_derived: expect.stringContaining('waits for cash_history'),
    });
    expect((await project.cli('runs', run)).stdout).toContain('note: of_derived waits for cash_history');
    expect(await project.sql('select count(*) from analytics.of_derived')).toEqual([['2']]);
  });

  it.each([
    ['another run has written it', false],
    ['a crash has emptied its staged rows', true],
  ])('is not used for a snapshot once %s', async (_, hasCrashed) => {
    const project = await accounts({ ...of('bank'), ...of('cash') });
    await project.annals('snapshot', '--at', '2025-01-01');
    await project.sql('update app.cash set amount = 1 where id = 2');
    afterCut(project.database, async () => {
      await project.sql('update app.cash set amount = 2 where id = 2');
      if (!hasCrashed) return project.annals('snapshot', '--select', 'cash_history', '--at', '2025-01-02');
      const [[name]] = await project.sql("select table_name from annals.staged where node like '%cash_history'");
      return project.sql(`truncate annals.${name}`);
    });

    expect(remarks(await project.annals('snapshot'))).toEqual([
      expect.stringContaining('cash_history read its source later'),
    ]);
    expect(await project.sql('select amount from analytics.cash_history where id = 2 order by dbt_valid_from')).toEqual(
      [['100'], ['2']],
    );
  });

  it("leaves no erased person in a dead run's staged rows", async () => {
    const project = await accounts({ ...of('bank'), ...of('cash') });
    await project.annals('snapshot');
    afterCut(project.database, () => Promise.reject(new Error('killed')));
    await project.cli('snapshot');
    expect(await project.sql(STAGED)).toEqual([['2']]);

    await project.annals('erase', 'cash_history', '2', '--reason', 'asked', '--yes');
    expect(await project.sql(STAGED)).toEqual([['0']]);
  });

  it('works in the ledger of a disposable target, and with a full refresh there', async () => {
    const project = await accounts({ ...MOVING, 'annals.yml': 'disposable: dev' });
    for (const flags of [[], [], ['--full-refresh']]) {
      expect(remarks(await project.annals('build', '--target', 'dev', ...flags))).toEqual([]);
      expect(await project.sql(TOTAL)).toEqual([['1000']]);
    }
    expect(await project.sql('select count(*) from analytics.bank_history')).toEqual([['1']]);
  });
});

describeWithServer('the cut beside other sessions', () => {
  it.each(SERVER_DRIVERS)('records no total that never was while money moves, on %s', async (driver) => {
    const project = await accounts({ ...of('bank'), ...of('cash') }, driver);
    const writer = await neighbour(project);
    let isRunning = true;
    const moving = (async () => {
      while (isRunning) await writer(MOVE);
    })();
    const totals = [];
    try {
      for (const threads of ['1', '4', '1', '4']) {
        await project.annals('snapshot', '--threads', threads);
        totals.push(...(await project.sql(TOTAL)).flat());
      }
    } finally {
      isRunning = false;
      await moving;
    }
    expect(totals).toEqual(['1000', '1000', '1000', '1000']);
    expect(await project.sql('select count(*) from analytics.bank_history')).toEqual([['4']]);
  });

  /** A loader begins to reload `bank` just before the cut is sent. */
  async function besideLoader() {
    const project = await accounts(MOVING, 'pg');
    await project.annals('snapshot');
    const loader = await neighbour(project);
    const lockFirst = (database: Database) => {
      const submit = database.submit.bind(database);
      database.submit = async (statement, options) => {
        database.submit = submit;
        await loader('begin; truncate app.bank');
        return submit(statement, options);
      };
    };
    return { project, loader, lockFirst };
  }

  it('waits for a loader that truncates, and sees all that it loaded', async () => {
    const { project, loader, lockFirst } = await besideLoader();
    lockFirst(project.database);
    const running = project.annals('snapshot');
    await untilWaited(project);
    await loader('insert into app.bank values (1, 900); update app.cash set amount = 0 where id = 1; commit');

    expect(remarks(await running)).toEqual([]);
    expect(await project.sql(TOTAL)).toEqual([['1000']]);
  });

  it('is taken again without a source that stays locked', async () => {
    const { project, lockFirst } = await besideLoader();
    project.write(of('cash'));
    const { database, cli } = withLocks(project, { lockTimeoutSeconds: 0.05, lockBudgetSeconds: 0.1 });
    lockFirst(database);

    const { nodes } = JSON.parse((await cli('snapshot', '--json')).stdout);
    expect(nodes.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject([
      { name: 'bank_history', error: { code: 'lock_timeout' } },
      { name: 'cash_history', status: 'success', opened: 1, warnings: [] },
    ]);
  });
});
