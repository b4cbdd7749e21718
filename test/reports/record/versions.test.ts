import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { CURRENT_SALES, incomeStory, JANUARY, salesProject, salesReport, totals } from '../../support/reports.js';

const SALES = 'analytics_history.sales';

describe('versions', () => {
  test('the income story has three, with their causes and labels', async () => {
    const { annals, cli } = await incomeStory();
    expect((await annals('versions', 'income', JANUARY)).versions).toMatchObject([
      { version: 1, cause: null, label: '1 - 01/15/22 12:00:00', recordedAt: '2022-01-30T12:00:00.000000Z', rows: 3 },
      { version: 2, cause: 'data', label: '1 - 02/03/22 12:00:00' },
      { version: 3, cause: 'logic', label: '2 - 02/03/22 12:00:00' },
    ]);
    expect((await cli('versions', 'income')).stdout).toMatch(/3 +2022-02-10 08:00:00 +logic .* awaiting approval/);
    expect(await cli('versions', 'incom')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('mean income?'),
    });
  });

  test('a dry run says what each step of a report is for, and records nothing', async () => {
    const { build, cli, sql, versions } = await salesProject();
    await build();
    await sql('update app.sales set amount = -30 where id = 3');
    const { stdout } = await cli('build', '--dry-run');
    const headings = stdout.slice(stdout.indexOf('-- report sales')).matchAll(/\n\n-- (.+)/g);
    expect([...headings].map(([, name]) => name)).toEqual([
      'check that the table and its source are as planned',
      'check that the table still has its rows',
      'use the canonical settings',
      'take a fingerprint of each period',
      'find the latest version of each period',
      'find the periods that may have changed',
      'stage the rows of those periods',
      'check the keys',
      'compare them with the latest versions',
      'record what the unchanged versions can be replayed from',
      'record the lineage',
      'record the new versions',
      'store their rows',
      'compare the approved versions with the latest',
      'note the events, and warn of restatements',
      'record the fingerprints',
      'define the view sales',
      'define the view sales_approved',
      'define the view sales_current',
      'define the view sales_restatements',
    ]);
    expect(await versions()).toEqual(['feb 1', 'jan 1']);
  });

  test('only a changed period is stored, and one that vanishes gets one empty version', async () => {
    const { build, sql, versions } = await salesProject();
    await build();
    expect((await build()).opened).toBe(0);
    await sql('update app.sales set amount = -30 where id = 3');
    expect((await build()).opened).toBe(1);
    await sql("delete from app.sales where month = 'jan'");
    await build();
    await build();
    await sql("insert into app.sales values (4, 'jan', 'tea', 10), (5, null, 'tea', 1)");
    await build();
    expect(await versions()).toEqual(['feb 1', 'feb 2 data', 'jan 1', 'jan 2 data', 'jan 3 data', 'null 1']);
    expect(await sql(`select version from ${SALES} where month = 'jan' order by 1`)).toEqual([['1'], ['1'], ['3']]);
  });

  test('the digest can be recomputed from the documentation alone', async () => {
    const columns = `'é' as "Zed", 1.50 as amount, null::text as gone, '' as blank, true as flag, random() as noise,
      timestamptz '2024-01-01 01:00+01' as at`;
    const { build, annals } = await salesProject({
      ...totals(`select ${columns}, n from generate_series(2, 1, -1) as n`),
      ...salesReport({ ignore: ['noise'] }, { timezone: 'Asia/Tokyo' }),
    });
    await build();
    const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest();
    const pairs = ['Zed', 'é', 'amount', '1.50', 'at', '2024-01-01 00:00:00+00', 'blank', '', 'flag', 'true', 'n'];
    const hashes = ['1', '2'].map((n) => sha256(`${[...pairs, n].join('\0')}\0`)).sort(Buffer.compare);
    const [{ digest }] = (await annals('versions', 'sales')).versions;
    expect(digest).toBe(sha256(Buffer.concat(hashes)).toString('hex'));
  });

  test('changes of schema and configuration that change no value make no version', async () => {
    const { build, write, versions, sql } = await salesProject();
    const steps = [
      totals(`select month, item, amount, null::int as empty from ${CURRENT_SALES}`),
      totals(`select amount, item, month from ${CURRENT_SALES} order by amount desc`),
      totals(`select month, item, amount::numeric(9, 2) from ${CURRENT_SALES}`),
      salesReport({ period: 'month', key: 'item', ignore: ['amount'] }),
      salesReport({ period: 'month' }, { timezone: 'Europe/Paris' }),
      totals(`select month, item, amount, annals_opened_by from ${CURRENT_SALES}`, 'view'),
    ];
    await build();
    for (const step of steps) {
      write(step);
      await build();
      expect(await versions()).toEqual(['feb 1', 'jan 1']);
    }
    await sql('update app.sales set amount = 31 where id = 3');
    await build();
    expect(await versions()).toEqual(['feb 1', 'feb 2 data', 'jan 1']);
  });

  test('an ignored column can leave the model and the list together', async () => {
    const { build, write, versions } = await salesProject({
      ...totals(`select month, item, '{{ run_started_at }}' as ran from ${CURRENT_SALES}`),
      ...salesReport({ period: 'month', ignore: ['ran'] }),
    });
    await build();
    write({ ...totals(`select month, item from ${CURRENT_SALES}`), ...salesReport({ period: 'month' }) });
    await build();
    await build();
    expect(await versions()).toEqual(['feb 1', 'jan 1']);
  });

  test('columns come and go, and the views keep their grants and dependents', async () => {
    const { build, write, sql } = await salesProject();
    await build();
    await sql(`grant select on ${SALES} to public; create view app.board as select item, amount from ${SALES}`);
    write(totals(`select month, item, amount * 0.5 as amount, 'x' as note from ${CURRENT_SALES}`));
    await build();
    write(totals(`select month, item, 'y' as note from ${CURRENT_SALES}`));
    await build();
    expect(await sql(`select * from ${SALES} where month = 'feb' order by version`)).toEqual([
      ['feb', 'tea', '30', null, '1', '2024-03-01 00:00:00+00', '1 - 03/01/24 00:00:00', 'false'],
      ['feb', 'tea', '15.0', 'x', '2', '2024-03-02 00:00:00+00', '2 - 03/01/24 00:00:00', 'false'],
      ['feb', 'tea', null, 'y', '3', '2024-03-03 00:00:00+00', '3 - 03/01/24 00:00:00', 'false'],
    ]);
    expect(await sql(`select count(*), has_table_privilege('public', '${SALES}', 'select') from app.board`)).toEqual([
      ['9', 'true'],
    ]);
  });

  test('a period and its approval survive widening, and a change of time zone', async () => {
    const model = (day: string, year: string) => totals(`select ${day} as day, ${year} as year, 5 as amount`);
    const report = (timezone: string) => salesReport({ period: ['day', 'year'] }, { timezone });
    const { build, write, versions, annals, sql } = await salesProject({
      ...model("date '2024-01-01'", '2024'),
      ...report('Europe/Paris'),
    });
    await build();
    await annals('approve', 'sales', '2024-01-01,2024', '1');
    const zoned = model("timestamptz '2024-01-01 00:00+01'", '2024.00');
    for (const step of [model("timestamp '2024-01-01'", '2024::bigint'), zoned, report('Asia/Tokyo')]) {
      write(step);
      await build();
      expect(await versions()).toEqual(['2024-01-01 2024 1']);
    }
    expect(await sql(`select amount from ${SALES}_approved`)).toEqual([['5']]);
    expect(
      await annals('replay', 'sales', '2023-12-31T23:00:00Z, 2024.0', '--logic-of', '1', '--data-of', '1'),
    ).toMatchObject({
      reproduces: 1,
    });
  });

  test('a period may be of any type, and a whole table may be empty', async () => {
    const { build, versions } = await salesProject({
      ...totals(
        `select '{"a": 1}'::json as doc, array[1] as list, true as flag, point(1, 2) as spot, 'x'::char(3) as code`,
      ),
      ...salesReport({ period: ['doc', 'list', 'flag', 'spot', 'code'] }),
    });
    await build();
    await build();
    expect(await versions()).toEqual(['{"a": 1} {1} true (1,2) x 1']);

    const whole = await salesProject({
      ...totals(`select item from ${CURRENT_SALES} and amount > 99`),
      ...salesReport({}),
    });
    await whole.build();
    await whole.build();
    await whole.sql('update app.sales set amount = 100 where id = 1');
    await whole.build();
    await whole.annals('approve', 'sales', '2');
    expect(await whole.versions()).toEqual(['1', '2 data']);
    expect(await whole.sql(`select item from ${SALES}_approved`)).toEqual([['tea']]);
  });

  test('a view is read in the time zone of the project', async () => {
    const { build, sql } = await salesProject({
      ...totals("select (timestamptz '2024-01-31 20:00+00')::date as day", 'view'),
      ...salesReport({ period: 'day' }, { timezone: 'Asia/Tokyo' }),
    });
    await build();
    expect(await sql(`select day, label from ${SALES}`)).toEqual([['2024-02-01', '1 - 03/01/24 09:00:00']]);
  });

  test('every_run keeps a version of each run, and day shows the last of a day and the approved one', async () => {
    const everyRun = await salesProject(salesReport({ period: 'month', keep: 'every_run' }));
    await everyRun.build();
    await everyRun.build();
    expect(await everyRun.versions()).toEqual(['feb 1', 'feb 2', 'jan 1', 'jan 2']);
    const ambiguous = await everyRun.cli('approve', 'sales', 'jan', '1 - 03/01/24 00:00:00');
    expect(ambiguous).toMatchObject({ status: 2, stderr: expect.stringContaining('fits 2 versions') });

    const { annals, sql } = await salesProject(salesReport({ period: 'month', keep: 'day' }));
    for (const at of ['01T08:00', '01T09:00', '01T10:00', '02T08:00']) {
      await sql('update app.sales set amount = amount + 1');
      await annals('build', '--at', `2024-03-${at}Z`);
    }
    const shown = async () => (await sql(`select version from ${SALES} where month = 'feb' order by 1`)).flat();
    expect(await shown()).toEqual(['3', '4']);
    await annals('approve', 'sales', 'feb', '1');
    expect(await shown()).toEqual(['1', '3', '4']);
  });

  test('stored rows and versions refuse to change', async () => {
    const { build, sql } = await salesProject();
    await build();
    for (const change of [
      `update ${SALES}_rows set amount = 0`,
      `delete from ${SALES}_rows`,
      `truncate ${SALES}_rows`,
      'delete from annals.report_versions',
    ]) {
      await expect(sql(change)).rejects.toThrow('append-only');
    }
  });

  test('what would falsify history is refused by name, and nothing is written', async () => {
    const { build, attempt, write, versions } = await salesProject();
    await build();
    const plain = {
      ...totals(`select month, item, amount from ${CURRENT_SALES}`),
      ...salesReport({ period: 'month', key: 'item' }),
    };
    const cases = [
      [totals(`select month, 'tea' as item, amount from ${CURRENT_SALES}`), 'same key (item): tea in jan (2 rows)'],
      [totals(`select month, null as item from ${CURRENT_SALES}`), 'same key (item): null in jan (2 rows)'],
      [totals(`select month as months, item from ${CURRENT_SALES}`), 'Did you mean months?'],
      [totals(`select month, item, 1 as version from ${CURRENT_SALES}`), 'has a column version'],
      [salesReport({ period: 'item' }), 'put the period back'],
    ] as const;
    for (const [files, message] of cases) {
      write({ ...plain, ...files });
      expect(await attempt()).toMatchObject({ status: 1, output: expect.stringContaining(message) });
    }
    write(plain);
    await build();
    expect(await versions()).toEqual(['feb 1', 'jan 1']);
  });

  test('a table that stands where the view would is left alone', async () => {
    const { attempt, sql } = await salesProject();
    await sql(`create schema analytics_history; create table ${SALES} as select 1 as precious`);
    expect((await attempt()).output).toContain('annals will not drop it');
    expect(await sql(`select * from ${SALES}`)).toEqual([['1']]);
  });

  test('new versions are announced, and a restatement warns and leaves the approval', async () => {
    const { build, annals, sql } = await salesProject();
    await build();
    await annals('approve', 'sales', 'jan', '1');
    await sql('update app.sales set amount = amount + 1');
    expect((await build()).warnings).toEqual([expect.stringContaining('jan has a new version 2 (cause: data)')]);
    const [[events] = []] = await sql(`select details->'events' from annals.entries order by position desc limit 1`);
    expect(JSON.parse(events ?? '')).toEqual([
      { type: 'restated', report: 'sales', period: 'jan', version: 2, cause: 'data' },
      { type: 'awaiting_approval', report: 'sales', period: 'feb', version: 2, cause: 'data' },
    ]);
    expect(await sql(`select distinct version from ${SALES}_approved`)).toEqual([['1']]);
  });

  test('a period that is back at its approved figures is not restated, however they are spelt', async () => {
    const model = (amount: string, ratio: string) =>
      totals(`select month, item, ${amount} as amount, ${ratio} as ratio from ${CURRENT_SALES}`);
    const { build, annals, sql, write, cli } = await salesProject(model('amount', '0.3::float8'));
    await build();
    await annals('approve', 'sales', 'jan', 'latest');
    await annals('approve', 'sales', 'feb', 'latest');
    write(model('amount', '0.4::float8'));
    expect((await build()).warnings).toEqual([expect.stringMatching(/feb has a new.*jan has a new/)]);
    write(model('amount * 1.00', '0.1::float8 + 0.2'));
    await sql("update app.sales set amount = 31 where month = 'feb'");
    expect((await build()).warnings).toEqual([expect.not.stringContaining('jan')]);
    const [[events] = []] = await sql(`select details->'events' from annals.entries order by position desc limit 1`);
    expect(JSON.parse(events ?? '')).toMatchObject([{ type: 'restated', period: 'feb' }]);
    expect((await cli('versions', 'sales', 'jan')).stdout).toMatch(/ 3 .* as version 1\n/);
    expect((await cli('versions', 'sales', 'feb')).stdout).toContain('restated');
  });
});

describe('a column of a domain', () => {
  const DOMAINS = 'create domain app.sum as integer not null; create domain app.word as text not null';

  test('comes and goes, and is a figure', async () => {
    const project = await salesProject(totals(`select month, item, amount::app.sum from ${CURRENT_SALES}`));
    await project.sql(DOMAINS);
    await project.build();
    await project.sql('update app.sales set amount = 15 where id = 1');
    await project.build();
    expect((await project.annals('explain', 'sales', 'jan')).changes).toMatchObject([{ data: '5', logic: '0' }]);
    project.write(totals(`select month, item, 'x'::app.word as note from ${CURRENT_SALES}`));
    await project.build();
    expect(await project.sql(`select version, amount, note from ${SALES} where month = 'feb' order by 1`)).toEqual([
      ['1', '30', null],
      ['2', null, 'x'],
    ]);
  });

  test('that a table has stored gives way to its base type, and makes no version', async () => {
    const project = await salesProject(totals(`select month, item, amount::app.sum from ${CURRENT_SALES}`));
    await project.sql(DOMAINS);
    await project.build();
    await project.sql(`
      drop view ${SALES}, ${SALES}_approved, ${SALES}_current, ${SALES}_restatements;
      alter table ${SALES}_rows alter amount type app.sum`);
    await project.build();
    expect(await project.versions()).toEqual(['feb 1', 'jan 1']);
    expect(await project.sql(`select distinct pg_typeof(amount) from ${SALES}`)).toEqual([['integer']]);
  });
});

describe('versions --import', () => {
  const OLD = `
    create table app.old as select * from (values
      ('jan', 'tea', 8, timestamp '2024-02-01 02:00'), ('jan', 'jam', 20, '2024-02-01 02:00'),
      ('jan', 'tea', 8, '2024-02-20 02:00'), ('jan', 'jam', 20, '2024-02-20 02:00'),
      ('jan', 'tea', 10, '2024-02-21 02:00'), ('jan', 'jam', 20, '2024-02-21 02:00')
    ) as v(month, item, amount, ran)`;
  const IMPORT = ['versions', 'sales', '--import', 'app.old', '--time', 'ran'];

  test('takes over old copies once, and the next run goes on from them', async () => {
    const { sql, annals, build, versions, cli } = await salesProject();
    await sql(OLD);
    await annals(...IMPORT);
    await annals(...IMPORT);
    await build();
    expect(await versions()).toEqual(['feb 1', 'jan 1', 'jan 2']);
    expect(await annals('approve', 'sales', 'jan', '02/20/24 02:00:00')).toMatchObject({ version: 1 });
    expect(await annals('explain', 'sales', 'jan')).toMatchObject({
      changes: [{ from: '8', to: '10', change: '2', data: null, logic: null }],
    });
    expect((await cli('replay', 'sales', 'jan', '--logic-of', '1', '--data-of', '1')).stderr).toContain('was imported');
  });

  test('after the first run, old versions take new numbers but their place in time', async () => {
    const { sql, annals, build, versions } = await salesProject();
    await sql(
      `${OLD}; insert into app.old values ('jan', 'tea', 0, '2024-03-05'); update app.sales set amount = 11 where id = 1`,
    );
    await build();
    expect((await annals(...IMPORT)).nodes[0].warnings).toEqual([expect.stringContaining('1 rows were left out')]);
    await build();
    expect(await versions()).toEqual(['feb 1', 'jan 2', 'jan 3', 'jan 1']);
  });

  test('refuses a time that is missing or no time', async () => {
    const { sql, cli } = await salesProject();
    await sql(`${OLD}; update app.old set ran = null where amount = 10`);
    expect((await cli(...IMPORT)).output).toContain('have no ran');
    expect((await cli(...IMPORT.slice(0, -1), 'item')).output).toContain('item is text');
    expect(await sql("select to_regclass('analytics_history.sales_rows')")).toEqual([[null]]);
  });
});
