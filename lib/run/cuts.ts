import { LockTimeoutError } from '../database/lock-retries.js';
import type { NodeContext } from '../engine/context.js';
import { execute, isOwnFailure, type Task } from '../engine/execute.js';
import { dropStaged } from '../ledger/cuts.js';
import { CUT } from '../ledger/entries.js';
import type { DraftedSnapshot, Moment } from '../snapshots/cut/moment.js';
import { planCut } from '../snapshots/cut/plan-cut.js';
import type { Scheduled } from './order.js';
import { draftForCut } from './run-node.js';
import { type Cut, type CutSchedule, scheduleCuts } from './schedule-cuts.js';
import { startOrAwait } from './start-or-await.js';

interface Options {
  /** The node has not ended, and will not be skipped. */
  readonly isDue: (node: Scheduled) => boolean;
  readonly resumed: boolean;
  readonly threads: number;
}

/** Takes each of a run's cuts once, when the first of its members starts. */
export class Cuts {
  readonly #schedule: CutSchedule;
  readonly #taken = new Map<Cut, Promise<boolean>>();
  readonly #drafted = new Map<string, Promise<DraftedSnapshot>>();

  constructor(
    schedule: readonly Scheduled[],
    private readonly context: NodeContext,
    private readonly options: Options,
  ) {
    const recordsHistory = !context.dryRun && !context.empty;
    this.#schedule = scheduleCuts(context.project.manifest, recordsHistory ? schedule : []);
  }

  /** What must have ended before the node starts. */
  waitsOf({ node, after }: Scheduled): readonly string[] {
    return this.#schedule.cuts.get(node.id)?.after ?? after;
  }

  async momentOf({ node }: Scheduled): Promise<Moment | 'handed over'> {
    const whyOwn = this.#schedule.whyOwn.get(node.id);
    const cut = this.#schedule.cuts.get(node.id);
    if (!cut) return { isInCut: false, whyOwn };
    const taken = this.#taken.get(cut) ?? this.#take(cut);
    this.#taken.set(cut, taken);
    return (await taken) ? { isInCut: true, whyOwn, drafted: this.#drafted.get(node.id) } : 'handed over';
  }

  async dropStaged(): Promise<void> {
    if (this.#schedule.cuts.size > 0) await dropStaged(this.context.database, this.context.run.id);
  }

  /** False if it was handed over. A source that stays locked is left out of a second cut. */
  async #take(cut: Cut): Promise<boolean> {
    const { context } = this;
    let members: DraftedSnapshot[] | undefined;
    for (const skipsLocked of [false, true]) {
      const task = taskOf(cut, context.run.id, skipsLocked);
      const entry = await startOrAwait(task.id, context, this.options.resumed, () =>
        execute(task, context, async () => {
          members ??= await this.#draftAll(cut.members.filter(this.options.isDue));
          return planCut(members, context, { skipsLocked });
        }),
      );
      if (!entry) return false;
      if (!entry.warnings.some(({ code }) => code === 'lock_timeout')) break;
    }
    return true;
  }

  async #draftAll(members: readonly Scheduled[]): Promise<DraftedSnapshot[]> {
    const drafts: (DraftedSnapshot | undefined)[] = [];
    const waiting = members.entries();
    const draftEach = async (): Promise<void> => {
      for (const [index, member] of waiting) drafts[index] = await this.#draft(member);
    };
    const threads = await Promise.allSettled(Array.from({ length: this.options.threads }, draftEach));
    for (const thread of threads) if (thread.status === 'rejected') throw thread.reason;
    return drafts.filter((drafted) => drafted !== undefined);
  }

  /** A fault is kept for the node, which fails by it in its turn. */
  async #draft({ node }: Scheduled): Promise<DraftedSnapshot | undefined> {
    try {
      const drafted = await draftForCut(node, this.context);
      if (drafted) this.#drafted.set(node.id, Promise.resolve(drafted));
      return drafted;
    } catch (error) {
      if (!isOwnFailure(error) || (error instanceof LockTimeoutError && this.context.handOver?.aborted)) throw error;
      const failed = Promise.reject(error);
      failed.catch(() => undefined);
      this.#drafted.set(node.id, failed);
      return undefined;
    }
  }
}

function taskOf({ number }: Cut, runId: string, skipsLocked: boolean): Task {
  return {
    id: skipsLocked ? `cut.${number}.again` : `cut.${number}`,
    name: 'reading the sources',
    kind: CUT,
    takesAnyClock: true,
    // Its snapshots then read their sources themselves.
    skipsOnFailure: 'The sources were not read together',
    relation: { schema: 'annals', name: `cut_${runId}` },
  };
}
