import { AnnalsError } from '../../errors.js';

export const DEFAULT_BUDGET = { maxReruns: 500, maxSeconds: 60 };

/** The rest is kept for the columns of the rows that were found. */
const SHARE_FOR_ROWS = 0.8;
/** Each of the two versions on its own data, and the old logic on the new data. */
const RERUNS_BEFORE_SEARCH = 3;

interface SearchProgress {
  readonly changedRows: number;
  readonly reruns: number;
}

export interface SearchControls {
  /** How often the logic may run. Past it, the rows that are left come as groups. Default: 500. */
  readonly maxReruns?: number | undefined;
  /** The same for the time of the search. Default: 60. */
  readonly maxSeconds?: number | undefined;
  /** Is called after each rerun. */
  readonly onProgress?: ((progress: SearchProgress) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Counts the reruns of one search, and their time. */
export class Budget {
  readonly #controls: SearchControls;
  readonly #changedRows: number;
  readonly #startedAt = performance.now();
  #searched = 0;

  constructor(controls: SearchControls, changedRows: number) {
    this.#controls = controls;
    this.#changedRows = changedRows;
  }

  get reruns(): number {
    return RERUNS_BEFORE_SEARCH + this.#searched;
  }

  readonly count = (): void => {
    this.#searched += 1;
    if (this.#controls.signal?.aborted) throw new AnnalsError('interrupted', 'Interrupted. Nothing was written.');
    this.#controls.onProgress?.({ changedRows: this.#changedRows, reruns: this.reruns });
  };

  /** Whether so many more reruns fit, if each takes as long as those so far. */
  allows(count: number, purpose: 'rows' | 'columns'): boolean {
    const { maxReruns = DEFAULT_BUDGET.maxReruns, maxSeconds = DEFAULT_BUDGET.maxSeconds } = this.#controls;
    const share = purpose === 'rows' ? SHARE_FOR_ROWS : 1;
    const seconds = (performance.now() - this.#startedAt) / 1000;
    const expected = seconds + (count * seconds) / Math.max(this.#searched, 1);
    return this.reruns + count <= maxReruns * share && expected <= maxSeconds * share;
  }
}
