import { z } from 'zod';
import { UsageError } from '../errors.js';
import type { Manifest } from './manifest.js';
import { REPORT_VIEWS } from './report-relations.js';
import { placesOf, s3ObjectOf } from './transfer.js';

const FORMAT = 1;

const texts = z.array(z.string());
const template = z.object({ text: z.string(), file: z.string(), line: z.int() });
const hooks = z.array(z.object({ template, transaction: z.boolean() }));

const base = z.object({
  id: z.string(),
  name: z.string(),
  package: z.string(),
  path: z.string(),
  fqn: texts,
  tags: texts,
  dependsOn: texts,
  relation: z.object({ schema: z.string(), name: z.string() }),
});
const materialized = base.extend({ preHooks: hooks, postHooks: hooks, grants: z.record(z.string(), texts) });

const place = z.object({ kind: z.enum(['project', 'postgres', 'dynamodb', 'csv']), label: z.string() });

const node = z.discriminatedUnion('kind', [
  base.extend({ kind: z.literal('source'), sourceName: z.string() }),
  materialized.extend({ kind: z.literal('seed'), columnTypes: z.record(z.string(), z.string()) }),
  materialized.extend({
    kind: z.literal('model'),
    template,
    materialized: z.enum(['view', 'materialized_view', 'table', 'incremental', 'ephemeral']),
    incremental: z.object({ strategy: z.enum(['append', 'delete+insert', 'merge']), uniqueKey: texts }),
  }),
  materialized.extend({
    kind: z.literal('snapshot'),
    template,
    snapshot: z.object({
      strategy: z.enum(['timestamp', 'check']),
      uniqueKey: texts.min(1),
      checked: z.union([z.literal('all'), texts]),
      hardDeletes: z.enum(['ignore', 'invalidate', 'new_record']),
      metaColumns: z.record(z.enum(['scdId', 'updatedAt', 'validFrom', 'validTo', 'isDeleted']), z.string()),
    }),
  }),
  base.extend({ kind: z.literal('test'), template, severity: z.enum(['error', 'warn']) }),
  base.extend({
    kind: z.literal('unit_test'),
    model: z.string(),
    given: z.looseObject({}),
    expected: z.looseObject({}),
  }),
  base.extend({ kind: z.literal('report'), model: z.string(), period: texts, key: texts, ignore: texts }),
  base.extend({ kind: z.literal('report_view'), report: z.string(), view: z.enum(REPORT_VIEWS) }),
  base.extend({ kind: z.literal('approvals'), report: z.string(), file: z.string() }),
  base.extend({ kind: z.literal('transfer'), from: place, to: place, key: texts, deleteStale: z.boolean() }),
]);

const contract = z.object({
  id: z.string(),
  version: z.string(),
  digest: z.string(),
  objects: z.array(z.object({ name: z.string(), table: z.string(), node: z.string().optional(), primaryKey: texts })),
});

const shape = z.object({
  project: z.string(),
  target: z.object({ name: z.string(), schema: z.string(), threads: z.int() }),
  timezone: z.string(),
  nodes: z.record(z.string(), node),
  jobs: z.record(z.string(), z.object({ command: z.string(), select: texts, exclude: texts, enabled: z.boolean() })),
  onRunStart: hooks,
  onRunEnd: hooks,
  notices: texts,
  macros: z.array(z.object({ package: z.string(), name: z.string(), template })),
  vars: z.record(z.string(), z.record(z.string(), z.unknown())),
  env: z.record(z.string(), z.string()),
  secrets: texts.optional(),
  webhooks: z.array(z.object({ type: z.string(), urlEnv: z.string() })).optional(),
  dispatch: z.record(z.string(), texts),
  contracts: z.record(z.string(), contract).optional(),
});

/** Checks a manifest that was stored as JSON. It takes the parsed value or the text. */
export function parseManifest(json: unknown): Manifest {
  const value = typeof json === 'string' ? parseJson(json) : json;
  const { format } = z.object({ format: z.int() }).safeParse(value).data ?? {};
  if (format === undefined) throw invalid('it has no format version');
  if (format !== FORMAT) throw invalid(`it has format ${format}, and this release of annals reads format ${FORMAT}`);
  const [issue] = shape.safeParse(value).error?.issues ?? [];
  if (issue) throw invalid(`${issue.path.join('.')}: ${issue.message}`);
  const manifest = value as Manifest;
  for (const { id, dependsOn } of Object.values(manifest.nodes)) {
    const missing = [id, ...dependsOn].find((other) => !Object.hasOwn(manifest.nodes, other));
    if (missing) throw invalid(`it lacks the node ${missing}`);
  }
  return manifest;
}

/** The CSV files that a run reads, relative to the project folder. That of an approvals node may not exist. */
export function dataFiles(manifest: Manifest): string[] {
  return Object.values(manifest.nodes).flatMap((item) => {
    if (item.kind === 'seed') return item.path;
    if (item.kind === 'transfer') {
      return placesOf(item).flatMap((file) => (file.kind === 'csv' && !s3ObjectOf(file) ? file.label : []));
    }
    return item.kind === 'approvals' ? item.file : [];
  });
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw invalid('it is not JSON');
  }
}

function invalid(reason: string): UsageError {
  return new UsageError('invalid_manifest', `The manifest cannot be read: ${reason}. Deploy the project again.`);
}
