import { randomUUID } from 'node:crypto';
import type { Driver } from './databases.js';
import { type Files, testProject } from './project.js';

export interface DbtModel {
  /** Compiled, with `@name` for a model and `@app.name` for a source. */
  sql: string;
  materialized?: string;
  /** More keys of its node in the manifest. */
  more?: Record<string, unknown>;
}

export interface BuildOptions {
  database: string;
  /** By name, how a model ended, or null if it was not selected. Default: `success`. */
  statuses?: Record<string, string | null>;
  /** By name, each with what it reads and its status. */
  tests?: Record<string, { on: string[]; status: string }>;
  args?: Record<string, unknown>;
  /** More nodes of the manifest, by id. */
  nodes?: Record<string, unknown>;
  schema?: string;
}

let builds = 0;

/** What `dbt build` does for these models, parents first: its SQL, and the two files that it writes. */
export function dbtBuild(models: Record<string, DbtModel>, options: BuildOptions) {
  const { database, statuses = {}, tests = {}, args = {}, schema = 'analytics' } = options;
  const idOf = (name: string) => (name.includes('.') ? `source.shop.${name}` : `model.shop.${name}`);
  const relationOf = (name: string) =>
    [database, ...(name.includes('.') ? name.split('.') : [schema, name])].map((part) => `"${part}"`).join('.');
  const nodes: Record<string, unknown> = { ...options.nodes };
  const sources: Record<string, unknown> = {};
  const results: { unique_id: string; status: string }[] = [];
  const script = [`create schema if not exists ${schema}`];

  for (const [name, { sql, materialized = 'view', more }] of Object.entries(models)) {
    const parents = [...sql.matchAll(/@([\w.]+)/g)].map(([, parent = '']) => parent);
    const compiled = sql.replace(/@([\w.]+)/g, (_, parent) => relationOf(parent));
    const { [name]: status = 'success' } = statuses;
    nodes[idOf(name)] = {
      name,
      relation_name: relationOf(name),
      raw_code: sql,
      compiled_code: status === null || status === 'skipped' ? undefined : compiled,
      depends_on: { nodes: parents.map(idOf) },
      config: { materialized },
      ...more,
    };
    for (const parent of parents)
      if (parent.includes('.')) sources[idOf(parent)] = { relation_name: relationOf(parent) };
    if (status !== null) results.push({ unique_id: idOf(name), status });
    if (status !== 'success') continue;
    const kind = materialized.endsWith('view') ? materialized.replace('_', ' ') : 'table';
    script.push(
      `drop ${kind} if exists ${relationOf(name)} cascade`,
      `create ${kind} ${relationOf(name)} as ${compiled}`,
    );
  }
  for (const [name, { on, status }] of Object.entries(tests)) {
    nodes[`test.shop.${name}`] = { name, depends_on: { nodes: on.map(idOf) } };
    results.push({ unique_id: `test.shop.${name}`, status });
  }
  const invocation = { invocation_id: randomUUID(), generated_at: new Date(Date.UTC(2026, 0, ++builds)).toISOString() };
  const metadata = (kind: string) => ({
    ...invocation,
    dbt_schema_version: `https://schemas.getdbt.com/dbt/${kind}.json`,
  });
  return {
    script: script.join(';\n'),
    manifest: JSON.stringify({ metadata: { ...metadata('manifest/v12'), project_name: 'shop' }, nodes, sources }),
    results: JSON.stringify({ metadata: metadata('run-results/v6'), args: { which: 'build', ...args }, results }),
  };
}

export const ORDERS = `
  create table app.orders (id int primary key, month text, amount int);
  insert into app.orders values (1, 'jan', 100), (2, 'jan', 50), (3, 'feb', 70)`;

/** A project that annals cannot parse. */
export const DBT_PROJECT = {
  'dbt_project.yml': 'name: shop\n',
  'packages.yml': 'packages: [{package: elementary-data/elementary, version: 0.16.1}]',
  'annals.yml': 'reports:\n  revenue: {model: fct_revenue, period: month, track: true}\n',
};

export function revenueModels(amount = 'amount', staging = 'view'): Record<string, DbtModel> {
  return {
    stg_orders: { sql: `select id, month, ${amount} as amount from @app.orders`, materialized: staging },
    fct_revenue: { sql: 'select month, sum(amount) as revenue from @stg_orders group by 1', materialized: 'audited' },
  };
}

/** That project over `ORDERS`, with a stand-in for dbt. */
export async function dbtProject(files: Files = {}, driver?: Driver, env?: Record<string, string>) {
  const project = await testProject({ files: { ...DBT_PROJECT, ...files }, driver, env });
  const { sql, write, cli } = project;
  await sql(ORDERS);
  const database = (await sql('select current_database()::text'))[0]?.[0] ?? '';
  const artifacts = (models: Record<string, DbtModel>, options: Partial<BuildOptions> = {}) => {
    const built = dbtBuild(models, { database, ...options });
    write({ 'target/manifest.json': built.manifest, 'target/run_results.json': built.results });
    return built;
  };
  return {
    ...project,
    /** Writes the files of a build, and builds nothing. */
    artifacts,
    dbt: async (...build: Parameters<typeof artifacts>) => {
      const built = artifacts(...build);
      await sql(built.script);
      return built;
    },
    record: (...flags: string[]) => cli('record', '--manifest', 'target/manifest.json', ...flags),
    january: async () =>
      (await sql("select revenue::text from analytics_history.revenue where month = 'jan' order by version")).flat(),
  };
}
