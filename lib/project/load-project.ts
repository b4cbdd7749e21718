/**
 * Reads a dbt project's folder into a manifest (`manifest.ts`), in the steps of `load/`. `render.ts` later renders a
 * node's SQL from the manifest, with dbt's names from `context/`. `selection/` picks nodes, and `packages/` installs
 * packages.
 */

import { resolve } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { parseTemplate } from './context/macro-library.js';
import type { NodeFacts } from './context/node-members.js';
import { type DataMap, mapOf, own, toData } from './data.js';
import { flagsIn, type ProjectFlags } from './flags.js';
import { checkAccess } from './load/access.js';
import { type AnnalsFile, readAnnalsFile } from './load/annals-file.js';
import { hooksOf } from './load/config.js';
import { warnOfConstraints, warnOfName, warnOfProjectFiles, warnOfSemanticLayer } from './load/dbt-warnings.js';
import { readDrafts } from './load/drafts.js';
import { ProjectFiles } from './load/files.js';
import { genericTestDrafts, testedBy } from './load/generic-tests.js';
import { Graph, type NamedNode } from './load/graph.js';
import { checkJobs, jobsOf } from './load/jobs.js';
import { linkNode } from './load/link-node.js';
import { EnvRecorder, Loader, type LoadSettings, yamlMembers } from './load/loader.js';
import { warnOfMicrobatches } from './load/microbatch-options.js';
import { refuseMisspeltConfig, refuseMisspeltSnapshots } from './load/misspelt-config.js';
import { Namer } from './load/naming.js';
import { withoutElementary } from './load/node-faults.js';
import { notifySettings, refuseWebhooksInTemplates } from './load/notify-settings.js';
import { factsOf, type ParsedNode, parseNode } from './load/parse-node.js';
import { patchesOf, withPatches } from './load/patches.js';
import { installPath, packageName, parseProjectFile } from './load/project-file.js';
import { readEntries } from './load/properties.js';
import {
  addReports,
  approvalsSeeds,
  asApprovals,
  locatedViews,
  missingApprovals,
  nameReports,
} from './load/reports.js';
import { readResources } from './load/resources.js';
import { readSelectors } from './load/selectors.js';
import { readShownNodes } from './load/shown-nodes.js';
import { readSource } from './load/sources.js';
import { addTransfers } from './load/transfers.js';
import { addUnitTests } from './load/unit-tests.js';
import { noteUnknownConfig } from './load/unsupported.js';
import type { Hook, Manifest, Project } from './manifest.js';
import { Secrets } from './secrets/secrets.js';
import { withSecretsMarked } from './secrets/vars.js';

export interface LoadOptions {
  /** As `--vars`. */
  readonly vars?: Readonly<Record<string, unknown>>;
  /** The command and its other arguments under dbt's names, for `flags` and `invocation_args_dict`. */
  readonly args?: DataMap;
  /** Default: the process's environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** For a deployment: a secret variable that is not set counts as set, since the runs will have it. */
  readonly secretsSetLater?: boolean;
  /** From the profile. */
  readonly target?: {
    readonly name: string;
    readonly schema?: string;
    readonly threads?: number;
    readonly database?: string;
    readonly user?: string;
    readonly host?: string;
    readonly port?: number;
    readonly options?: DataMap;
    /** The profile has other targets too. */
    readonly isOneOfSeveral?: boolean;
    /** The names of the profile's targets in the same database, by their schemas. */
    readonly targetsBySchema?: Readonly<Record<string, string>>;
    /** Those under `config` in profiles.yml. */
    readonly flags?: ProjectFlags;
  };
}

interface ProjectFile {
  readonly name: string;
  readonly profile: string | undefined;
  /** Relative to the project folder. */
  readonly packagesInstallPath: string;
  readonly targetPath: string;
}

const DEFAULT_NAME = 'analytics';

/** Reads a dbt project and its `annals.yml`. It needs no database. */
export async function loadProject(root: string, options: LoadOptions = {}): Promise<Project> {
  const files = new ProjectFiles(resolve(root));
  const annals = readAnnalsFile(files);
  const loader = await Loader.open(files, settingsOf(options, annals.settings));
  const graph = await readGraph(loader, annals);
  const nodes = graph.finish();
  const [onRunStart, onRunEnd] = [runHooks(loader, 'start'), runHooks(loader, 'end')];
  warnOfProjectFiles(loader);
  warnOfMicrobatches(loader, nodes);
  const resources = await readResources(loader, graph);
  checkAccess(loader, nodes, resources);
  warnOfSemanticLayer(loader, nodes, resources);
  const shownNodes = await readShownNodes(loader, graph, { 'on-run-start': onRunStart, 'on-run-end': onRunEnd });
  const { secrets } = loader.settings.env;
  const manifest: Manifest = {
    format: 1,
    ...loader.project,
    timezone: annals.settings.timezone ?? 'UTC',
    inheritsTimezone: annals.settings.timezone === undefined || undefined,
    databaseAliases: annals.settings.database_aliases,
    archive: annals.settings.archive,
    ...notifySettings(annals.settings, loader.project.target),
    // An exposure or an analysis may have added a report's view since.
    nodes: Object.fromEntries(graph.added().map((node) => [node.id, node])),
    jobs: jobsOf(annals),
    ...(await readSelectors(loader)),
    flags: { ...loader.flags, ...flagsIn(options.env ?? process.env) },
    warnings: loader.warnings,
    onRunStart,
    onRunEnd,
    notices: [...annals.yaml.warnings, ...loader.notices],
    resources,
    shownNodes,
    env: Object.fromEntries(loader.settings.env.values),
    envVars: annals.settings.env_vars,
    ...(secrets.inUse && { secrets: secrets.names }),
  };
  checkJobs(manifest, annals, graph.disabled);
  refuseWebhooksInTemplates(annals.settings.notify, manifest, annals.yaml.get('notify').location);
  // Through JSON, so that a local run has exactly the manifest that a deployed one would.
  return { root: files.root, manifest: JSON.parse(JSON.stringify(manifest)), secrets };
}

/** What must be known before a profile can be read or packages installed. */
export async function readProjectFile(root: string, options: LoadOptions = {}): Promise<ProjectFile> {
  const yaml = parseProjectFile(new ProjectFiles(resolve(root)), '.');
  const members = yamlMembers(settingsOf(options, {}));
  return {
    name: packageName(await yaml.get('name').rendered(members)),
    profile: (await yaml.get('profile').rendered(members)).optional(z.string()),
    targetPath: (await yaml.get('target-path').rendered(members)).optional(z.string()) ?? 'target',
    packagesInstallPath: installPath(await yaml.get('packages-install-path').rendered(members)),
  };
}

export function readTimezone(root: string): string | undefined {
  return readAnnalsFile(new ProjectFiles(resolve(root))).settings.timezone;
}

/** The project's name and target, without reading its nodes. */
export async function readTarget(root: string, options: LoadOptions): Promise<Pick<Manifest, 'project' | 'target'>> {
  const files = new ProjectFiles(resolve(root));
  const { target } = settingsOf(options, readAnnalsFile(files).settings);
  return { project: (await readProjectFile(root, options)).name, target };
}

function settingsOf(
  { vars = {}, args = {}, env = process.env, target, secretsSetLater }: LoadOptions,
  { schema, disposable, env_vars: declared }: Pick<AnnalsFile['settings'], 'schema' | 'disposable' | 'env_vars'>,
): LoadSettings {
  const name = target?.name ?? 'default';
  if (schema !== undefined && target) refuseSchemaOfOtherTarget(schema, target);
  const secrets = new Secrets(env, { declared, setLater: secretsSetLater });
  return {
    target: {
      name,
      isDisposable: disposable?.includes(name) || undefined,
      schema: schema ?? target?.schema ?? DEFAULT_NAME,
      isSchemaAssumed: (schema ?? target?.schema) === undefined || undefined,
      threads: target?.threads ?? 4,
      user: target?.user,
      host: target?.host,
      port: target?.port,
      options: target?.options,
      isOneOfSeveral: target?.isOneOfSeveral,
    },
    database: target?.database ?? DEFAULT_NAME,
    vars: withSecretsMarked(mapOf(toData(vars, 'plain')), secrets),
    args,
    env: new EnvRecorder(env, secrets),
    profileFlags: target?.flags,
  };
}

/** `schema` in annals.yml holds for every target, so a developer's build would write production's history. */
function refuseSchemaOfOtherTarget(schema: string, target: NonNullable<LoadOptions['target']>): void {
  const owner = own(target.targetsBySchema ?? {}, schema);
  if (owner === undefined || target.schema === undefined || target.schema === schema) return;
  throw new UsageError(
    'invalid_config',
    `"schema: ${schema}" would make the target ${target.name} work in the schema of the target ${owner}. ` +
      `Remove that line, so that each target has its own, or pass --target ${owner}.`,
    { location: { file: 'annals.yml' } },
  );
}

async function readGraph(loader: Loader, annals: AnnalsFile): Promise<Graph> {
  for (const [section, value] of loader.root.yaml.entries()) refuseMisspeltSnapshots(section, value);
  const entries = await readEntries(loader);
  const sources = entries.filter(({ kind }) => kind === 'source').flatMap((entry) => readSource(loader, entry));
  const patches = entries.filter(({ kind }) => kind !== 'source' && kind !== 'unit_test').flatMap(patchesOf);
  const tested = [...sources.map((source) => source.tested), ...patches.map(testedBy)];
  const drafts = [
    ...withPatches(loader, [...missingApprovals(loader, annals), ...readDrafts(loader, entries)], patches),
    ...(await genericTestDrafts(loader, tested)),
  ];

  const namer = new Namer(loader);
  const approvals = approvalsSeeds(loader.root.name, annals);
  const named: NamedNode[] = sources.map(({ node, enabled, location }) => ({ ...node, enabled, location }));
  const finished = sources
    .filter(({ enabled }) => enabled)
    .map(({ node, location }): Parameters<Graph['add']> => [node, location]);
  const unlinked: [ParsedNode, NodeFacts][] = [];
  for (const draft of drafts) {
    const parsed = await parseNode(loader, draft);
    const report = approvals.get(draft.id);
    const enabled = parsed.enabled || report !== undefined;
    if (enabled && draft.propertiesFault) throw draft.propertiesFault;
    if (enabled) refuseMisspeltConfig(draft, parsed.config);
    if (enabled) warnOfConstraints(loader, draft, parsed.config);
    if (enabled) warnOfName(loader, draft);
    const unnamed = factsOf(loader, draft, parsed.config);
    const facts = enabled
      ? {
          ...unnamed,
          ...(await namer.namesOf(draft.package, unnamed, parsed.config)),
          database: await namer.databaseOf(draft.package, unnamed, parsed.config),
        }
      : unnamed;
    const approvalsNode = report === undefined ? undefined : asApprovals(facts, parsed.config, report, annals);
    named.push({ ...(approvalsNode ?? facts), version: draft.version, enabled, location: draft.location });
    if (approvalsNode) finished.push([approvalsNode, draft.location]);
    else if (enabled) unlinked.push([parsed, facts]);
  }

  const reports = await nameReports(loader, namer, annals);
  const graph = new Graph(named, locatedViews(reports, named, annals), {
    project: loader.root.name,
    flags: loader.flags,
  });
  for (const [node, location] of finished) graph.add(node, location);
  for (const [parsed, facts] of unlinked) await linkNode(loader, graph, parsed, facts);
  await addUnitTests(
    loader,
    graph,
    entries.filter(({ kind }) => kind === 'unit_test'),
  );
  addReports(graph, reports, annals);
  addTransfers(loader, graph, annals);
  noteUnknownConfig(
    loader,
    unlinked.map(([{ config }]) => config),
  );
  return graph;
}

/** As in dbt, the packages' hooks run before the project's. */
function runHooks(loader: Loader, moment: 'start' | 'end'): Hook[] {
  const key = `on-run-${moment}`;
  const declared = [...loader.packages.slice(1), loader.root].flatMap((of) => {
    const yaml = of.yaml.get(key);
    const items = Array.isArray(yaml.data) ? yaml.items() : [yaml];
    return items
      .flatMap(({ data, location }) => hooksOf({ key, data, location }))
      .map((hook) => ({ ...hook, package: of.name }));
  });
  const hooks = withoutElementary(declared, moment);
  for (const { template } of hooks) {
    parseTemplate(template);
    loader.scanForEnv(template.text);
  }
  return hooks;
}
