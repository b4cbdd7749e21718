/** Which inputs the reports with `track: true` have tracked, and which nodes read them as they were tracked. */
import { isSameRelation } from '../database/sql.js';
import type { Manifest, ProjectNode, ReportNode } from './manifest.js';

/** Replay makes these again from their SQL. */
const REPLAYED = ['view', 'table', 'ephemeral'];

const readersByManifest = new WeakMap<Manifest, ReadonlyMap<string, readonly ProjectNode[]>>();

/**
 * By id, each node that copies rows on their way to a tracked report, the report included. Its value is the inputs to
 * track that it reads, directly or through views.
 */
export function trackedReaders(manifest: Manifest): ReadonlyMap<string, readonly ProjectNode[]> {
  const known = readersByManifest.get(manifest);
  if (known) return known;
  const reports = Object.values(manifest.nodes).filter((node) => node.kind === 'report' && node.track);
  const readers = readersFrom(manifest, reports);
  readersByManifest.set(manifest, readers);
  return readers;
}

/** The inputs of a report that `track: true` keeps the history of. */
export function inputsToTrack(manifest: Manifest, report: ReportNode): ProjectNode[] {
  return [...new Set([...readersFrom(manifest, [report]).values()].flat())];
}

function readersFrom(manifest: Manifest, reports: readonly ProjectNode[]): Map<string, ProjectNode[]> {
  const readers = new Map<string, ProjectNode[]>();
  const reached = new Set(reports);
  for (const reader of reached) {
    const read = storedRelationsRead(manifest, reader);
    for (const table of read.filter(isReplayed)) reached.add(table);
    readers.set(
      reader.id,
      read.filter((node) => !isReplayed(node) && !hasOwnPast(manifest, node)),
    );
  }
  return readers;
}

function storedRelationsRead({ nodes }: Manifest, reader: ProjectNode): ProjectNode[] {
  const isQuery = (node: ProjectNode): boolean =>
    node.kind === 'model' && (node.materialized === 'view' || node.materialized === 'ephemeral');
  const parentsOf = ({ dependsOn }: ProjectNode): ProjectNode[] => dependsOn.flatMap((id) => nodes[id] ?? []);
  const reached = new Set(parentsOf(reader));
  for (const node of reached) if (isQuery(node)) for (const parent of parentsOf(node)) reached.add(parent);
  return [...reached].filter((node) => !isQuery(node));
}

export function isReplayed(node: ProjectNode): boolean {
  return node.kind === 'model' && REPLAYED.includes(node.materialized);
}

/** A source may name the table of a snapshot. */
export function hasOwnPast({ nodes }: Manifest, { kind, relation }: ProjectNode): boolean {
  if (kind === 'seed' || kind === 'snapshot') return true;
  return Object.values(nodes).some((node) => node.kind === 'snapshot' && isSameRelation(node.relation, relation));
}
