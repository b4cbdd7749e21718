import { expect, it } from 'vitest';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';

/** Each period has one float, which a test sets as it likes. */
async function floatProject() {
  return salesProject({
    ...totals(`select month, item::float8 as total from ${CURRENT_SALES}`),
    ...salesReport({ period: 'month' }),
  });
}

const rowsOf = (values: readonly string[]): string =>
  `truncate app.sales; insert into app.sales values ${values.map((value, at) => `(${at}, 'p${at}', '${value}')`)}`;

it('makes a version of every change of a float but noise', async () => {
  const pairs = [
    ['0.6', '0.6000000000000001', false],
    ['123456789.12', '123456789.12000012', false],
    ['5.551115123125783e-17', '2.7755575615628914e-17', false],
    ['0', '-1.862645149230957e-09', false],
    ['1000000000000', '1000000000000.01', true],
    ['0.6', '0.6000000001', true],
    ['1e-20', '2e-20', true],
    ['0', '0.5', true],
    ['1e308', '-1e308', true],
    ['NaN', 'Infinity', true],
  ] as const;
  const project = await floatProject();
  for (const side of [0, 1] as const) {
    await project.sql(rowsOf(pairs.map((pair) => pair[side])));
    await project.build();
  }
  const changed = pairs.flatMap(([, , isChange], at) => (isChange ? `p${at} 2 data` : []));
  expect((await project.versions()).filter((version) => version.includes(' 2'))).toEqual(changed);
});

it('lets no small moves add up, in runs or in an import, and takes any change of a numeric', async () => {
  const creeping = ['1', '1.0000000000006', '1.0000000000012', '1.0000000000018'];
  const project = await floatProject();
  await project.sql(`
    create table app.old as
    select 'old' as month, total, timestamp '2020-01-01' + place * interval '1 day' as made
    from unnest(array[${creeping}]::float8[]) with ordinality as copies(total, place)`);
  await project.annals('versions', 'sales', '--import', 'app.old', '--time', 'made');
  for (const value of creeping) {
    await project.sql(rowsOf([value]));
    await project.build();
  }
  expect(await project.sql('select month, version, total from analytics_history.sales order by 1, 2')).toEqual([
    ['old', '1', '1'],
    ['old', '2', '1.0000000000012'],
    ['p0', '1', '1'],
    ['p0', '2', '1.0000000000012'],
  ]);
  project.write(totals(`select month, item::numeric as total from ${CURRENT_SALES}`));
  await project.build();
  expect(await project.versions()).toContain('p0 3 both');
});

it('replays and explains by the same rule', async () => {
  // A replay's views make it sum in the other order, as another plan might.
  const order = "case when to_regclass('pg_temp.annals_step_0') is null then id else -id end";
  const project = await salesProject({
    ...totals(
      `select month, sum(item::float8 order by ${order}) as total, sum(amount) as n from ${CURRENT_SALES} group by 1`,
    ),
    ...salesReport({ period: 'month' }),
  });
  await project.sql(`
    truncate app.sales; insert into app.sales values (1, 'jan', '0.1', 1), (2, 'jan', '0.2', 1), (3, 'jan', '0.3', 1)`);
  await project.build();
  await project.sql("update app.sales set amount = 2, item = '0.30000000000000004' where id = 3");
  await project.build();
  await project.sql("update app.sales set item = '0.1' where id = 3");
  await project.build();

  const replayed = await project.annals('replay', 'sales', 'jan', '--logic-of', '1', '--data-of', '1');
  expect(replayed).toMatchObject({ reproduces: 1, hasFloatNoise: true, rows: [{ total: '0.6' }] });
  const changes = async (from: string, to: string) =>
    (await project.annals('explain', 'sales', 'jan', '--from', from, '--to', to)).changes;
  expect(await changes('1', '2')).toMatchObject([{ column: 'n', cause: 'data' }]);
  expect(await changes('2', '3')).toMatchObject([
    { column: 'total', cause: 'data', logic: expect.stringMatching(/^0(\.0+)?$/) },
  ]);
});
