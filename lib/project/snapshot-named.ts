import { UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import type { Manifest, SnapshotNode } from './manifest.js';
import { refuseFaulty } from './node-fault.js';

export function snapshotNamed({ nodes }: Manifest, name: string): SnapshotNode {
  const snapshots = Object.values(nodes).filter((node) => node.kind === 'snapshot');
  const snapshot = snapshots.find((node) => node.name === name || node.id === name);
  if (snapshot) {
    refuseFaulty(snapshot);
    return snapshot;
  }
  const hint = didYouMean(
    name,
    snapshots.map((node) => node.name),
  );
  throw new UsageError(
    'unknown_snapshot',
    `The project has no snapshot ${name}.${hint || ' List them with: annals ls --resource-type snapshot'}`,
  );
}
