import { posix } from 'node:path';
import { type Location, UsageError } from '../../errors.js';
import { fileSettingsOf } from '../../files/table/settings.js';
import { isEphemeral } from '../context/node-members.js';
import type { ApprovalsNode, NodeBase, ReportNode, ReportViewNode } from '../manifest.js';
import { reportViewNodes } from '../report-view-nodes.js';
import type { AnnalsFile } from './annals-file.js';
import { Config, setting } from './config.js';
import { fileSettingsIn, seedFiles } from './data-files.js';
import { type Draft, draftOf } from './drafts.js';
import type { Graph, NamedNode } from './graph.js';
import type { Loader } from './loader.js';
import type { Namer } from './naming.js';
import { resourceFolders } from './project-file.js';

/** A placeholder seed for each approvals CSV that does not exist yet, so that its name and config are a seed's. */
export function missingApprovals(loader: Loader, { settings }: AnnalsFile): Draft[] {
  const { root } = loader;
  const present = seedFiles(loader, root).map(({ stem }) => stem);
  const [folder = 'seeds'] = resourceFolders(root, 'seed');
  return [...new Set(Object.values(settings.reports).flatMap(({ approvals }) => approvals ?? []))]
    .filter((name) => !present.includes(name))
    .map((name) => draftOf('seed', root, [name], { file: posix.join(folder, `${name}.csv`) }));
}

/** The id of the report whose approvals each seed holds, by the seed's id. */
export function approvalsSeeds(project: string, { settings, yaml }: AnnalsFile): Map<string, string> {
  const seeds = new Map<string, string>();
  for (const [name, { approvals }] of Object.entries(settings.reports)) {
    if (approvals === undefined) continue;
    if (seeds.has(`seed.${project}.${approvals}`)) {
      throw new UsageError(
        'duplicate_name',
        `${approvals} already holds the approvals of another report. Give each its own.`,
        {
          location: yaml.get('reports').get(name).get('approvals').location,
        },
      );
    }
    seeds.set(`seed.${project}.${approvals}`, `report.${project}.${name}`);
  }
  return seeds;
}

/** The file is read by its config as a seed, and by its report's own settings before that. */
export function asApprovals(
  seed: Omit<ApprovalsNode, 'kind' | 'report' | 'file'>,
  config: Config,
  report: string,
  { settings }: AnnalsFile,
): ApprovalsNode {
  const id = seed.id.replace(/^seed/, 'approvals');
  const declared = Object.values(settings.reports).find(({ approvals }) => approvals === seed.name);
  const reading = { ...fileSettingsIn(config), ...fileSettingsOf(declared ?? {}) };
  return { ...seed, ...reading, kind: 'approvals', id, dependsOn: [report], report, file: seed.path };
}

/** What a report's node takes from its declaration as it is. */
export function reportSettings(
  declared: AnnalsFile['settings']['reports'][string],
): Omit<ReportNode, keyof NodeBase | 'kind' | 'model'> {
  const { period, key, ignore, keep, track, figures, materiality } = declared;
  return {
    period,
    key,
    ignore,
    keep,
    approvers: declared.approvers,
    quorum: declared.quorum,
    track,
    figures,
    materiality,
    readers: declared.grants,
    verifiedApprovalsOnly: declared.verified_approvals_only,
  };
}

/** A report that has its name and settings, but not yet its model. */
type NamedReport = Omit<ReportNode, 'model'>;

export async function nameReports(
  loader: Loader,
  namer: Namer,
  { settings, yaml }: AnnalsFile,
): Promise<NamedReport[]> {
  const { root } = loader;
  const reports: NamedReport[] = [];
  for (const [name, declared] of Object.entries(settings.reports)) {
    const { location } = yaml.get('reports').get(name);
    const config = new Config([setting('schema', 'history', location)], location);
    const facts = {
      kind: 'report',
      id: `report.${root.name}.${name}`,
      name,
      package: root.name,
      path: location.file,
      fqn: [root.name, name],
      tags: [],
      dependsOn: [],
      relation: { schema: loader.project.target.schema, name },
      config: config.values,
    } as const;
    const { relation } = await namer.namesOf(root, facts, config);
    reports.push({ ...facts, relation, ...reportSettings(declared) });
  }
  return reports;
}

/** The views that `ref` can reach, each with the place of its report. */
export function locatedViews(
  reports: readonly NamedReport[],
  others: readonly NamedNode[],
  { yaml }: AnnalsFile,
): [ReportViewNode, Location][] {
  return reports.flatMap((report) => {
    const { location } = yaml.get('reports').get(report.name);
    return reportViewNodes([report], others).map((view): [ReportViewNode, Location] => [view, location]);
  });
}

export function addReports(graph: Graph, reports: readonly NamedReport[], { settings, yaml }: AnnalsFile): void {
  for (const report of reports) {
    const { name, period, key, ignore } = report;
    const declared = yaml.get('reports').get(name);
    const invalid = (key: string, problem: string): UsageError =>
      new UsageError('invalid_report', `The report ${name} ${problem}`, { location: declared.get(key).location });
    const reference = { name: settings.reports[name]?.model ?? '', location: declared.get('model').location };
    const model = graph.resolve(reference, report.package);
    if (model.kind !== 'model' || isEphemeral(model)) {
      const what = model.kind === 'model' ? 'an ephemeral model' : `not a model`;
      throw invalid('model', `reads ${model.name}, which is ${what}. Name a view, a table or an incremental model.`);
    }
    const both = ignore.find((column) => period.includes(column) || key.includes(column));
    if (both) throw invalid('ignore', `cannot ignore ${both}, which is part of its period or key.`);
    graph.add({ ...report, dependsOn: [model.id], model: model.id }, declared.location);
  }
}
