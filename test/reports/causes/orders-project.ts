import { dailyClock } from '../../support/days.js';
import { type Files, type ProjectOptions, sources, testProject } from '../../support/project.js';

/** How the report's inputs keep their past: as snapshots, or tracked with or without their primary keys. */
export type InputKind = 'snapshot' | 'tracked' | 'bag';

export const BY_REGION = `
  select month, region, sum(amount) as revenue
  from orders join customers on customers.id = orders.customer_id
  group by 1, 2`;

const ROWS = `
  insert into app.customers values (1, 'EU', 'ann@example.com'), (2, 'US', 'bob@example.com');
  insert into app.orders values (1, 1, 'jan', 100, 'open'), (2, 2, 'jan', 200, 'open'), (3, 1, 'jan', 50, 'open'),
    (4, 2, 'feb', 70, 'open')`;

interface OrdersOptions extends ProjectOptions {
  readonly kind?: InputKind;
  /** It reads `orders` and `customers`. */
  readonly query?: string;
  readonly report?: Record<string, unknown>;
  readonly rows?: string;
}

/** A report `revenue` by month on `app.orders` and `app.customers`, with its first version recorded. */
export async function ordersProject(options: OrdersOptions = {}) {
  const { kind = 'tracked', query = BY_REGION, report = { key: 'region' }, rows = ROWS, files, ...rest } = options;
  const tables = ['orders', 'customers'];
  const config = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };
  const snapshots = tables.map((table) => ({
    name: `${table}_snapshot`,
    relation: `source('app', '${table}')`,
    config: { ...config, meta: { annals: { max_deleted: '100%' } } },
  }));
  const current = (table: string) =>
    kind === 'snapshot'
      ? `{{ ref('${table}_snapshot') }} where dbt_valid_to is null`
      : `{{ source('app', '${table}') }}`;
  const model = (text: string): Files => ({
    'models/fct.sql': `{{ config(materialized='table') }}
      with ${tables.map((table) => `${table} as (select * from ${current(table)})`)} ${text}`,
  });
  const project = await testProject({
    ...rest,
    files: {
      ...sources(...tables),
      ...(kind === 'snapshot' && { 'snapshots/all.yml': JSON.stringify({ snapshots }) }),
      ...model(query),
      'annals.yml': JSON.stringify({
        reports: { revenue: { model: 'fct', period: 'month', track: kind !== 'snapshot', ...report } },
      }),
      ...files,
    },
  });
  const key = kind === 'bag' ? '' : 'primary key';
  const nextDay = dailyClock();
  /** Changes the sources, and the model's query if one is given. Gives the report's node. */
  const build = async (change: string, newQuery?: string) => {
    await project.sql(change);
    if (newQuery) project.write(model(newQuery));
    const { nodes } = await project.annals('build', '--at', nextDay());
    return nodes.find((node) => node.kind === 'report');
  };
  await build(`
    create table app.customers (id int ${key}, region text, email text);
    create table app.orders (id int ${key}, customer_id int, month text, amount int, status text);
    ${rows}`);
  // A busy machine must not end a search.
  const explain = (...argv: string[]) => project.annals('explain', 'revenue', 'jan', '--max-seconds', '3600', ...argv);
  return { ...project, build, explain };
}
