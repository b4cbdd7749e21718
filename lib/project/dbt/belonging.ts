/** Whether what dbt left is this project's, for this target and database. */
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { databaseOf } from '../databases.js';
import { parentsFirst } from '../edges.js';
import type { Manifest, ReportNode } from '../manifest.js';
import type { DbtBuild } from './artifacts.js';
import type { DbtNode } from './node.js';

/** How dbt reads a parent under `--empty`. */
const EMPTY_READ = /\(select \* from \S+ where false limit 0\)/;

/** The model of a report, as `ref` would find it. */
export function modelOf({ nodes, file }: DbtBuild, report: ReportNode): DbtNode | { readonly why: string } {
  const name = report.model.split('.')[2] ?? '';
  const models = [...nodes.values()].filter(({ kind }) => kind === 'model');
  const named = models.filter((model) => model.name === name && model.isLatestVersion);
  const model = named.find((one) => one.package === report.package) ?? named[0];
  if (model && model.materialized !== 'ephemeral') return model;
  const problem = model
    ? 'is ephemeral. Name a model that has a table or a view.'
    : `is not in this manifest.${
        didYouMean(
          name,
          models.map((one) => one.name),
        ) || ' Correct annals.yml, or enable it.'
      }`;
  return { why: `${file}: The model ${name} of the report ${report.name} ${problem}` };
}

/** A node and all that it is built from, parents first. */
export function upstreamOf({ nodes }: DbtBuild, node: DbtNode): DbtNode[] {
  return parentsFirst([node.id], (id) => nodes.get(id)?.dependsOn ?? []).flatMap((id) => nodes.get(id) ?? []);
}

/** Refuses a manifest that gives no model's whole SQL, or is of another project. */
export function refuseUnusable(build: DbtBuild, { project }: Manifest): void {
  const models = [...build.nodes.values()].filter(({ kind }) => kind === 'model');
  const isOwn = build.project ? build.project === project : models.some((model) => model.package === project);
  if (!isOwn) {
    throw foreign(
      build,
      `This is the manifest of ${build.project ?? 'another project'}, and the project is ${project}.`,
    );
  }
  const compiled = models.flatMap((model) => (model.materialized === 'ephemeral' ? [] : (model.compiledCode ?? [])));
  const flag = build.sampledBy ?? (compiled.some((code) => EMPTY_READ.test(code)) ? '--empty' : undefined);
  if (flag) throw foreign(build, `dbt ran with ${flag}, so its models lack rows. Run dbt without it.`);
  if (compiled.length === 0 && !build.statuses) {
    throw foreign(
      build,
      'It has no compiled model, as after dbt parse, test, seed or snapshot, which overwrite the manifest. ' +
        'Use the one of dbt build or dbt run, or run dbt compile.',
    );
  }
}

/** Refuses a model that dbt built for another target, whose figures are not those of this history. */
export function refuseOtherTarget(build: DbtBuild, model: DbtNode, manifest: Manifest, connected: string): void {
  if (databaseOf(manifest, model, connected) !== connected) {
    throw foreign(
      build,
      `dbt built ${model.name} in the database ${model.database}, and annals is connected to ${connected}. Connect to ` +
        `that one, or if it is the same, add "database_aliases: [${model.database}]" to annals.yml.`,
    );
  }
  // A project's own macro may name schemas in any way, so there all its models must agree on another target.
  const hasOwnNaming = [...build.macros.keys()].some((id) =>
    /^macro\.(?!dbt\.)\w+\.(\w+__)?generate_schema_name$/.test(id),
  );
  const models = hasOwnNaming ? [...build.nodes.values()].filter(({ kind }) => kind === 'model') : [model];
  const [schema, another] = new Set(models.flatMap((one) => targetSchemaOf(one) ?? []));
  const { target } = manifest;
  if (schema === undefined || another !== undefined || schema.toLowerCase() === target.schema.toLowerCase()) return;
  throw foreign(
    build,
    `dbt built ${model.name} for the target schema ${schema}, and this history is that of ${target.schema}. Give both ` +
      `the same --target, or if ${schema} is the one to record, set "schema: ${schema}" in annals.yml.`,
  );
}

/** Nothing for a model that is in its custom schema alone, which tells no target. */
function targetSchemaOf({ relation: { schema }, customSchema }: DbtNode): string | undefined {
  const custom = customSchema?.toLowerCase();
  if (schema.toLowerCase() === custom) return undefined;
  return custom !== undefined && schema.toLowerCase().endsWith(`_${custom}`)
    ? schema.slice(0, -custom.length - 1)
    : schema;
}

function foreign({ file }: DbtBuild, message: string): UsageError {
  return new UsageError('manifest_mismatch', message, { location: { file } });
}
