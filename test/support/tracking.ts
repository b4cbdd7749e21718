import { dailyClock } from './days.js';
import { type Files, type ProjectOptions, sources, testProject } from './project.js';
import { salesReport, totals } from './reports.js';

export const SALES = "{{ source('app', 'sales') }}";
export const SUMS = "select month, item, sum(amount) as amount from {{ ref('staged') }} group by 1, 2";
const TABLE = `
  create table app.sales (id int primary key, month text, item text, amount int);
  insert into app.sales values (1, 'jan', 'tea', 10), (2, 'jan', 'jam', 20), (3, 'feb', 'tea', 30)`;

/** A tracked report `sales` on the table `totals`, which reads a source through the view `staged`. */
export async function trackedProject(files: Files = {}, table = TABLE, options: ProjectOptions = {}) {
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
  const nextDay = dailyClock();
  const build = async (change = 'select', ...argv: string[]): Promise<string[]> => {
    await project.sql(change);
    const { nodes } = await project.annals('build', '--at', nextDay(), ...argv);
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
