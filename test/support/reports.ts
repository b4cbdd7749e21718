import { fileURLToPath } from 'node:url';
import { dailyClock } from './days.js';
import { type Files, type ProjectOptions, snapshotOf, testProject } from './project.js';

const STORY = fileURLToPath(new URL('../scenarios/stories/income', import.meta.url));

export const JANUARY = 'January 2022';

/** The income story after its three runs: clothing is 100, then 50 after a correction, then 52 after a formula fix. */
export async function incomeStory(options: ProjectOptions = {}) {
  const project = await testProject({ from: `${STORY}/project`, ...options });
  await project.sql(`
    create table app.revenues as
    select 'January 2022' as month_year, *, timestamp '2022-01-15 12:00' as updated_at
    from (values ('clothing', 200), ('electronics', 500), ('books', 400)) as v(product_category, revenue);
    create table app.costs as
    select *, timestamp '2022-01-15 12:00' as updated_at
    from (values
      (1, 'Junkuary 2022', 'books', 50, 1), (2, 'Junkuary 2022', 'books', 48, 1),
      (3, 'Junkuary 2022', 'clothing', 49, 1), (4, 'Junkuary 2022', 'electronics', 49, 1),
      (5, 'January 2022', 'clothing', 99, 1), (6, 'January 2022', 'electronics', 299, 1),
      (7, 'January 2022', 'books', 100, 0)
    ) as v(cost_id, month_year, product_category, cost, tax)`);
  await project.annals('build', '--at', '2022-01-30T12:00:00Z');
  await project.sql(`
    update app.costs set month_year = 'January 2022', updated_at = '2022-02-03 12:00' where month_year = 'Junkuary 2022'`);
  await project.annals('build', '--at', '2022-02-03T16:00:00Z');
  project.copy(`${STORY}/fixed-formula`);
  await project.annals('build', '--at', '2022-02-10T08:00:00Z');
  const approved = async () => (await project.sql('select distinct version from history.income_approved')).flat();
  return { ...project, approved };
}

export const CURRENT_SALES = "{{ ref('sales_snapshot') }} as sales where dbt_valid_to is null";

/** The files of the model `totals`, and of the report `sales` on it. */
export function salesReport(report: Record<string, unknown>, settings: Record<string, unknown> = {}): Files {
  return { 'annals.yml': JSON.stringify({ ...settings, reports: { sales: { model: 'totals', ...report } } }) };
}

export function totals(query: string, materialized = 'table'): Files {
  return { 'models/totals.sql': `{{ config(materialized='${materialized}') }}\n${query}\n` };
}

/** A snapshot of `app.sales`, and a report by month on it. Each `build` is a day later, from 1 March 2024. */
export async function salesProject(files: Files = {}, options: ProjectOptions = {}) {
  const project = await testProject({
    ...options,
    files: {
      ...snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' }),
      ...totals(`select month, item, amount from ${CURRENT_SALES}`),
      ...salesReport({ period: 'month', key: 'item' }),
      ...files,
    },
  });
  await project.sql(`
    create table app.sales (id int primary key, month text, item text, amount int);
    insert into app.sales values (1, 'jan', 'tea', 10), (2, 'jan', 'jam', 20), (3, 'feb', 'tea', 30)`);
  const nextDay = dailyClock();
  return {
    ...project,
    /** Gives the report's node. */
    build: async (...argv: string[]) => {
      const { nodes } = await project.annals('build', '--at', nextDay(), ...argv);
      return nodes.find(({ kind }: { kind: string }) => kind === 'report');
    },
    /** A build that may fail. */
    attempt: (...argv: string[]) => project.cli('build', '--at', nextDay(), ...argv),
    /** Each as `period version cause`. */
    versions: async (): Promise<string[]> =>
      (await project.annals('versions', 'sales')).versions.map(
        ({ period, version, cause }: { period: string[]; version: number; cause: string | null }) =>
          [...period.map(String), version, ...(cause ? [cause] : [])].join(' '),
      ),
  };
}
