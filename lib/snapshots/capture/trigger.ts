/** The trigger comes and goes in short transactions of its own, since the source's writers wait meanwhile. */
import { LockTimeoutError } from '../../database/lock-retries.js';
import { isSameRelation, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import type { TableRecord } from '../../ledger/batches.js';
import {
  type CaptureRecord,
  captureOf,
  changesInLog,
  installCapture,
  listCaptures,
  type PossibleCapture,
  readBacklog,
  removeCapture,
  removeCaptureOf,
  removeCaptureTrigger,
} from '../../ledger/captures.js';
import type { Description } from '../../ledger/describe.js';
import type { Entry } from '../../ledger/entries.js';
import { named, type Step, warnIf } from '../../ledger/steps.js';
import type { Manifest, SnapshotNode } from '../../project/manifest.js';

/** A disposable target often reads production's tables, and must put nothing on them. */
export function wantsCapture({ snapshot }: SnapshotNode, { target }: Manifest): boolean {
  return snapshot.capture === true && !target.isDisposable;
}

/**
 * Makes or mends the trigger, and gives the description as it is afterwards. A snapshot that had one goes on without the
 * right to mend it, and says so, since a whole read is better than none.
 */
export async function withTrigger(
  node: SnapshotNode,
  { database, project, scope, settings, dryRun }: NodeContext,
  description: Description,
): Promise<Description> {
  const { capture, target } = description;
  if (!capture || !wantsCapture(node, project.manifest)) return description;
  const location = { file: node.path };
  if ('never' in capture) throw new AnnalsError('capture_impossible', whyImpossible(node, capture.never), { location });
  if (capture.isInstalled) return description;
  if (capture.withoutRight.length > 0) {
    if (capture.id !== null) return description;
    throw new AnnalsError('capture_denied', whyDenied(node, capture), { location });
  }
  if (dryRun) return description;

  const tableId = (target.history ?? target.moved)?.id ?? null;
  const id = await installCapture(database, { scope: scope.id, node: node.id }, tableId, capture, settings);
  const whyWhole = capture.whyWhole ?? 'its trigger was made anew';
  return { ...description, capture: { ...capture, id, isInstalled: true, whyWhole } };
}

export function whyImpossible({ name }: SnapshotNode, reason: string): string {
  return (
    `${name} cannot capture every change, because ${reason}. Capture needs a query that makes each of its rows from ` +
    'one row of one table. Snapshot the table itself and do the rest in a model, or turn meta.annals.capture off.'
  );
}

export function whyDenied({ name }: SnapshotNode, { withoutRight }: PossibleCapture): string {
  return (
    `${name} needs a trigger to capture every change, and this login may not make one. ` +
    `Make it a member of the role that owns the source, or at least: grant trigger on ${withoutRight.join(', ')} to it.`
  );
}

/**
 * Takes the trigger off the source of each snapshot that has now run without `capture`, or has left the project.
 * That one's backlog is kept: it may come back, as it does when this was a run from another branch. Gives warnings.
 */
export async function removeUnwantedTriggers(
  { database, project: { manifest }, scope, dryRun, empty }: NodeContext,
  entries: ReadonlyMap<string, Entry>,
): Promise<string[]> {
  if (dryRun || empty || manifest.target.isDisposable) return [];
  const warnings: string[] = [];
  for (const capture of await listCaptures(database, scope.id)) {
    const node = nodeOf(capture, manifest);
    const name = capture.table?.name ?? capture.node;
    try {
      if (node) {
        const isOff = node.kind === 'snapshot' && !wantsCapture(node, manifest);
        if (isOff && entries.get(node.id)?.status === 'success') await removeCapture(database, capture.id);
      } else if (capture.hasTrigger) {
        await removeCaptureTrigger(database, capture.id);
        const changes = capture.table ? (await readBacklog(database, capture.id)).changes : 0;
        if (changes === 0) await removeCapture(database, capture.id);
        const kept = ` Its log keeps ${counted(changes, 'change')} until it runs again, or until: annals retire ${name}`;
        warnings.push(`${name} has left the project, so its source is no longer captured.${changes > 0 ? kept : ''}`);
      }
    } catch (error) {
      if (!(error instanceof LockTimeoutError)) throw error;
      warnings.push(`The trigger of ${name} is still on its source, and the next run tries again. ${error.message}`);
    }
  }
  return warnings;
}

/** For a history that is retired. */
export function endCapture(table: TableRecord): Step[] {
  if (table.kind !== 'snapshot') return [];
  const lost = 'The %s changes that were captured since the last run of %s are not recorded.';
  const message = sql`
    select format(${lost}, changes, ${table.name}::text)
    from (${captureOf(table)}) as capture, lateral (select ${changesInLog(sql`id`)} as changes) as log
    where changes > 0`;
  return named('remove the trigger and the log of its capture', warnIf('capture_gap', message), removeCaptureOf(table));
}

/** A node that was renamed is found by its table. */
export function nodeOf({ node, table }: CaptureRecord, { nodes }: Manifest): Manifest['nodes'][string] | undefined {
  return (
    nodes[node] ??
    Object.values(nodes).find((one) => one.kind === 'snapshot' && table && isSameRelation(one.relation, table.relation))
  );
}
