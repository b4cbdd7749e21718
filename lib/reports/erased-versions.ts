/** A version whose rows an erasure changes gets a new digest, and stays approved. */
import { join, type Sql, sql } from '../database/sql.js';
import { sha256 } from '../files/text/hash.js';
import { openedBy } from '../history/history-table.js';
import { knownAt } from '../history/known-at.js';
import type { History } from '../ledger/batches.js';
import {
  erasedVersionsOf,
  readErasedVersions,
  setDigests,
  versionsWithOtherDigest,
} from '../ledger/erased-versions.js';
import { named, refuseIf, run, type Step } from '../ledger/steps.js';
import { noteChanged } from '../ledger/token-erasures.js';
import type { Approval } from '../stores/approvals/approval-event.js';
import { type ApprovalSession, mirrorReport } from './approvals/mirror.js';
import { appendDecision, isOfPeriod, readTrail } from './approvals/trail.js';
import { digestOf } from './digest.js';
import { useCanonicalSettings } from './record/staging.js';
import { comparedColumns } from './report-table.js';

/** Around `change`, which alters rows of `batches`, a query. A new digest must not cover up an earlier edit. */
export function withNewDigests(report: History, batches: Sql, change: readonly Step[]): Step[] {
  const digests = digestsOf(report, batches);
  const refusal = refuseIf('history_changed', {
    before: `Nothing was erased, because the rows of ${report.name} no longer have their digest: `,
    items: versionsWithOtherDigest(report.id, digests),
    after: '. Run annals verify.',
  });
  return [
    ...useCanonicalSettings,
    ...named('check the digests', refusal),
    ...change,
    ...named(
      'give the versions their new digests',
      setDigests(report.id, digests, batches),
      run(noteChanged(report.id, 'versions', erasedVersionsOf(report.id, batches))),
    ),
  ];
}

/** Each version's digest is over the columns and the types that the table had at its batch. */
function digestsOf(report: History, batches: Sql): Sql {
  const ofShapes = report.changes.map((shape, index) => {
    const last = (report.changes[index + 1]?.number ?? shape.number + 1) - 1;
    return sql`
      select annals_period as period, annals_version as version, ${digestOf('stored', comparedColumns(shape))} as digest,
        count(*) as row_count
      from (${knownAt(report, last, { ownColumns: true })}) as stored
      where ${openedBy} >= ${shape.number} and ${openedBy} in (${batches})
      group by 1, 2`;
  });
  return join(ofShapes, ' union all ');
}

/** Appends an event for each digest that the approvals name and that an erasure has replaced. Gives how many it added. */
export async function recordErasureEvents(session: ApprovalSession, by: string, reason: string): Promise<number> {
  const trails = new Map<string, Approval[]>();
  let added = 0;
  for (const { report, period, version, digest, earlier } of await readErasedVersions(
    session.database,
    session.scope.id,
  )) {
    if (!trails.has(report)) await mirrorReport(session, report);
    const trail = trails.get(report) ?? (await readTrail(session, report));
    trails.set(report, trail);
    const events = trail.filter((event) => event.version === version && isOfPeriod(event, period));
    for (const previousDigest of earlier) {
      const last = events.findLast(
        (event) => event.digest === previousDigest || event.previousDigest === previousDigest,
      );
      if (last?.digest !== previousDigest) continue;
      const event = {
        action: 'erase',
        period,
        version,
        digest,
        previousDigest,
        by,
        verified: false,
        comment: reason,
      } as const;
      await appendDecision(session, report, `erase:${sha256(last.hash + digest)}`, () => event, trail);
      added++;
    }
  }
  for (const report of trails.keys()) await mirrorReport(session, report);
  return added;
}
