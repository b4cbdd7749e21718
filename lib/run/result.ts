import type { ErrorCode } from '../error-codes.js';
import type { Entry } from '../ledger/entries.js';
import type { Run } from '../ledger/runs.js';

export interface NodeResult {
  readonly name: string;
  readonly kind: string;
  readonly status: Entry['status'];
  /** Rows written: a snapshot's new versions, a table's rows. */
  readonly opened: number;
  /** Versions ended, or rows replaced. */
  readonly closed: number;
  readonly ms: number;
  readonly warnings: readonly string[];
  /** Of a snapshot: why its rows are not of the same moment as those of the run's other snapshots. */
  readonly ownMoment?: string | undefined;
  /** Of a report: how many approved periods it restated by less than its `materiality`. */
  readonly immaterial?: number | undefined;
  readonly error: { readonly code: ErrorCode; readonly message: string } | null;
}

/** What `--json` prints and the run function returns. Its messages may hold row values: never log them. */
export interface RunResult {
  readonly run: string;
  readonly status: Run['status'];
  readonly nodes: readonly NodeResult[];
  /** About the run as a whole, such as batches that are not archived yet. */
  readonly warnings: readonly string[];
}

export function nodeResult({ name, kind, status, opened, closed, ms, details, warnings, error }: Entry): NodeResult {
  return {
    name,
    kind,
    status,
    opened,
    closed,
    ms,
    warnings: warnings.map(({ message }) => message),
    ...(typeof details.ownMoment === 'string' && { ownMoment: details.ownMoment }),
    ...(typeof details.immaterial === 'number' && { immaterial: details.immaterial }),
    error: error && { code: error.code, message: error.message },
  };
}
