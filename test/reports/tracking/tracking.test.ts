import { describe, expect, it } from 'vitest';
import { type Files, type ProjectOptions, sources, testProject } from '../../support/project.js';
import { salesReport, totals } from '../../support/reports.js';

const SALES = "{{ source('app', 'sales') }}";
const SUMS = "select month, item, sum(amount) as amount from {{ ref('staged') }} group by 1, 2";
const TABLE = `
  create table app.sales (id int primary key, month text, item text, amount int);
  insert into app.sales values (1, 'jan', 'tea', 10), (2, 'jan', 'jam', 20), (3, 'feb', 'tea', 30)`;

/** A tracked report `sales` on the table `totals`, which reads a source through the view `staged`. */
async function trackedProject(files: Files = {}, table = TABLE, options: ProjectOptions = {}) {
  const project = await testProject({
    ...options,
    files: {
      ...sources('sales'),
      'models/staged.sql': `select sales.month, item, amount from ${SALES}`,
      ...totals(SUMS),
      ...salesReport({ period: 'month', key: 'item', track: true }, { schema: 'analytics' }),
      ...files,
    },
  });
  await project.sql(table);
  let days = 0;
  const build = async (change = 'select', ...argv: string[]): Promise<string[]> => {
    await project.sql(change);
    const { nodes } = await project.annals('build', '--at', new Date(Date.UTC(2024, 2, ++days)).toISOString(), ...argv);
    return nodes.flatMap(({ warnings }: { warnings: string[] }) => warnings);
  };
  /** For each version of January, whether it replays to its own digest. */
  const replays = async (report = 'sales'): Promise<boolean[]> => {
    const found: boolean[] = [];
    for (const { version, digest } of (await project.annals('versions', report, 'jan')).versions) {
      const { stdout } = await project.cli(
        'replay',
        report,
        'jan',
        '--logic-of',
        `${version}`,
        '--data-of',
        `${version}`,
        '--json',
      );
      found.push(JSON.parse(stdout).digest === digest);
    }
    return found;
  };
  const keyOf = async (): Promise<unknown> =>
    JSON.parse(
      (
        await project.sql(`select key from annals.batches where config ? 'input' order by committed_at desc limit 1`)
      )[0]?.[0] ?? '',
    );
  return { ...project, build, replays, keyOf };
}

describe('a tracked report', () => {
  it('replays and explains after its source is emptied and dropped', async () => {
    const { build, replays, sql, annals } = await trackedProject();
    expect(await build("insert into app.sales select n, 'mar', 'tea', 1 from generate_series(10, 200) as n")).toEqual(
      [],
    );
    expect(await build('update app.sales set amount = 15 where id = 1')).toEqual([]);
    expect(await build('truncate app.sales')).toEqual([]);
    await sql('drop table app.sales cascade');

    expect(await replays()).toEqual([true, true, true]);
    const { changes } = await annals('explain', 'sales', 'jan', '--from', '1', '--to', '2');
    expect(changes).toMatchObject([{ key: { item: 'tea' }, data: '5', logic: '0' }]);
  });
});
