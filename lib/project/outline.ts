import { posix, resolve } from 'node:path';
import { fileSettingsOf } from '../files/table/settings.js';
import { type AnnalsFile, readAnnalsFile } from './load/annals-file.js';
import { ProjectFiles } from './load/files.js';
import { jobsOf } from './load/jobs.js';
import { notifySettings } from './load/notify-settings.js';
import { parseProjectFile, resourceFolders, varsOf } from './load/project-file.js';
import { reportSettings } from './load/reports.js';
import { type LoadOptions, readTarget } from './load-project.js';
import type { Manifest, Project, ProjectNode } from './manifest.js';
import { Secrets } from './secrets/secrets.js';

/**
 * What `annals.yml` and the project's name and target say, without any model, macro or package. That is enough to read
 * history and to record what dbt built, whatever else the project holds.
 */
export async function readOutline(folder: string, options: LoadOptions = {}): Promise<Project> {
  const files = new ProjectFiles(resolve(folder));
  const annals = readAnnalsFile(files);
  const { project, target } = await readTarget(folder, options);
  const root = { name: project, folder: '.', yaml: parseProjectFile(files, '.') };
  const seeds = resourceFolders(root, 'seed');
  const dataFiles = files.list('.', seeds, ['csv', 'csv.gz', 'xlsx']);
  const fileOf = (name: string): string => {
    const named = dataFiles.filter(({ stem }) => stem === name);
    const found = named.find(({ extension }) => extension === 'csv') ?? named[0];
    return found?.path ?? posix.join(seeds[0] ?? 'seeds', `${name}.csv`);
  };
  const { settings, yaml } = annals;
  const manifest: Manifest = {
    format: 1,
    isOutline: true,
    project,
    target,
    timezone: settings.timezone ?? 'UTC',
    inheritsTimezone: settings.timezone === undefined || undefined,
    databaseAliases: settings.database_aliases,
    archive: settings.archive,
    ...notifySettings(settings, target),
    nodes: Object.fromEntries(declaredNodes(annals, { project, target }, fileOf).map((node) => [node.id, node])),
    jobs: jobsOf(annals),
    onRunStart: [],
    onRunEnd: [],
    notices: yaml.warnings,
    macros: [],
    vars: { [project]: varsOf(files, root, root, {}) },
    env: {},
    envVars: settings.env_vars,
    dispatch: {},
  };
  const secrets = new Secrets(options.env ?? process.env, { declared: settings.env_vars });
  return { root: files.root, manifest: JSON.parse(JSON.stringify(manifest)), secrets };
}

/** The reports and their approvals, named as dbt's own `generate_schema_name` would name them. */
function declaredNodes(
  { settings, yaml }: AnnalsFile,
  { project, target }: Pick<Manifest, 'project' | 'target'>,
  fileOf: (name: string) => string,
): ProjectNode[] {
  const base = (kind: string, name: string, schema: string, path: string) =>
    ({
      id: `${kind}.${project}.${name}`,
      name,
      package: project,
      path,
      fqn: [project, name],
      tags: [],
      dependsOn: [],
      relation: { schema, name },
    }) as const;
  return Object.entries(settings.reports).flatMap(([name, declared]): ProjectNode[] => {
    const report = {
      ...base('report', name, `${target.schema}_history`, yaml.location.file),
      ...reportSettings(declared),
      kind: 'report',
      model: `model.${project}.${declared.model}`,
    } as const;
    if (declared.approvals === undefined) return [report];
    const file = fileOf(declared.approvals);
    const approvals = { ...base('approvals', declared.approvals, target.schema, file), ...fileSettingsOf(declared) };
    return [report, { ...approvals, kind: 'approvals', dependsOn: [report.id], report: report.id, file }];
  });
}
