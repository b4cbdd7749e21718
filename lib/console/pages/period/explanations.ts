/**
 * Runs `explain` for the pages. One runs at a time, so that the other pages find a connection. The last few are kept:
 * paging through the causes must not search again, nor find other groups than the page before.
 */
import type { Database } from '../../../database/database.js';
import { within } from '../../../database/within.js';
import type { ReportPeriod } from '../../../reports/read/periods.js';
import type { Provenance } from '../../../reports/read/provenance.js';
import { type Explanation, explain } from '../../../reports/replay/explain.js';
import { comparisonOf } from '../../../reports/replay/figures.js';
import { type SplitLine, splitLines } from './split.js';

const MOST_KEPT = 8;
/** An HTTP API ends a request after 30 seconds. */
const LONGEST_WAIT_MS = 20_000;

export interface Explained {
  readonly explanation: Explanation;
  /** None if the versions cannot be replayed. */
  readonly lines: readonly SplitLine[];
}

interface Queue {
  /** The one that was wanted last comes last. */
  readonly kept: Map<string, Promise<Explained>>;
  last: Promise<unknown>;
}

const queues = new WeakMap<Database, Queue>();

/** Starts it, unless it is kept or under way. */
export function explanationOf(
  reportPeriod: ReportPeriod,
  [from, to]: readonly [Provenance, Provenance],
  maxSeconds: number,
): Promise<Explained> {
  const { session, report, period } = reportPeriod;
  const queue: Queue = queues.get(session.database) ?? { kept: new Map(), last: Promise.resolve() };
  queues.set(session.database, queue);
  const key = JSON.stringify([report.id, period.id, stampOf(from), stampOf(to), maxSeconds]);

  let work = queue.kept.get(key);
  if (!work) {
    work = queue.last.then(async () => {
      const versions = { from: String(from.version.version), to: String(to.version.version) };
      const explanation = await explain(
        session,
        { report: report.name, period: period.values, ...versions },
        { maxSeconds },
      );
      const { columns, isKey } = comparisonOf(reportPeriod, from, to, undefined);
      const values = columns.filter((column) => !isKey(column));
      return { explanation, lines: explanation.obstacles.length > 0 ? [] : splitLines(explanation, values) };
    });
    queue.last = work.catch(() => queue.kept.delete(key));
  }
  queue.kept.delete(key);
  queue.kept.set(key, work);
  for (const old of [...queue.kept.keys()].slice(0, -MOST_KEPT)) queue.kept.delete(old);
  return work;
}

/** Undefined if it takes longer than a request may. It goes on, for the next request to find. */
export function withinRequest<T>(work: Promise<T>): Promise<T | undefined> {
  return within(LONGEST_WAIT_MS, work, () => undefined);
}

/** An erasure or an undo changes the past. What was kept from before it must not be shown again. */
function stampOf({ version, batch, snapshots }: Provenance): unknown {
  const lastOperations = [...snapshots.values()].map(
    ({ changes }) => changes.findLast(({ operations }) => operations.length > 0)?.number,
  );
  return [version.version, version.digest, batch.number, lastOperations];
}
