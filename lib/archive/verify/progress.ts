/** Thrown between two steps once it is time to hand over. The progress is then complete, and can be saved. */
export class HandedOver extends Error {}

export interface StepOptions {
  readonly handOver: AbortSignal | undefined;
  /** About how many rows one step reads from the database. */
  readonly stepRows: number;
  /** What an earlier process had kept. */
  readonly kept?: Map<string, unknown> | undefined;
}

/**
 * All that a verification knows so far. A later process goes on by running the same code, which passes over the steps
 * that are done. So whatever adds a finding must be in a step, and whatever outlives a step must be kept here.
 */
export class Progress {
  readonly kept: Map<string, unknown>;
  readonly stepRows: number;
  readonly #handOver: AbortSignal | undefined;
  #hasAdvanced = false;

  /** By default nothing is handed over, and a table is read in one pass. */
  constructor(options: StepOptions = { handOver: undefined, stepRows: Number.POSITIVE_INFINITY }) {
    this.kept = options.kept ?? new Map();
    this.stepRows = options.stepRows;
    this.#handOver = options.handOver;
  }

  get isInSteps(): boolean {
    return Number.isFinite(this.stepRows);
  }

  /** The value of this name, which is made at the first call. */
  keep<T>(name: string, make: () => T): T {
    if (!this.kept.has(name)) this.kept.set(name, make());
    return this.kept.get(name) as T;
  }

  forget(name: string): void {
    this.kept.delete(name);
  }

  /** A step whose result is kept. `work` may have steps of its own, and is then called again after a hand-over. */
  async once<T>(name: string, work: () => Promise<T>): Promise<T> {
    if (!this.kept.has(name)) {
      this.kept.set(name, await work());
      this.endStep();
    }
    return this.kept.get(name) as T;
  }

  /** A step for each item. A later process must give the same items. */
  async each<T>(name: string, items: readonly T[], visit: (item: T) => Promise<unknown>): Promise<void> {
    const place = this.keep(name, () => ({ done: 0 }));
    for (const item of items.slice(place.done)) {
      await visit(item);
      place.done++;
      this.endStep();
    }
  }

  /** Call it when what is kept says that a step is done. */
  endStep(): void {
    this.#hasAdvanced = true;
    this.leaveIfLate();
  }

  /** For a long step that has kept nothing yet. The first step of a process goes on, or none would ever end. */
  leaveIfLate(): void {
    if (this.#hasAdvanced && this.#handOver?.aborted) throw new HandedOver();
  }
}
