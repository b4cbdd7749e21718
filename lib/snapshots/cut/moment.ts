import type { Draft } from '../../engine/draft.js';
import type { SnapshotNode } from '../../project/manifest.js';

export interface DraftedSnapshot {
  readonly node: SnapshotNode;
  readonly draft: Draft;
}

/** When a snapshot reads its source, compared with the others of its run. */
export interface Moment {
  /** The run's cut may have staged its rows. */
  readonly isInCut: boolean;
  /** Why those are still not of the others' moment. */
  readonly whyOwn?: string | undefined;
  /** What the cut made of it, or how that failed. Its template is not rendered twice. */
  readonly drafted?: Promise<DraftedSnapshot> | undefined;
}

export const ONLY_SNAPSHOT: Moment = { isInCut: false };
