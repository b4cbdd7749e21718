import { sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { isNotInFuture } from '../../ledger/clocks.js';
import { timeOfVersion } from '../../ledger/report-versions.js';
import type { Approval } from '../../stores/approvals/approval-event.js';
import type { ApprovalSession } from './mirror.js';
import { periodOfReport } from './wording.js';

/** What is decided. `at` is a pinned clock: a time that names its zone, or a day in the project's zone. */
type Dated = Pick<Approval, 'action' | 'period' | 'version'> & { readonly at?: string | undefined };

export function isBareDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text.trim());
}

/**
 * An event's `at` and `recordedAt`. It refuses a time in the future, or before the version or the approval that is
 * taken back. People write times to the day or to the second: within that day or second, the event follows directly.
 */
export async function timesOfDecision(
  { database, scope, project }: ApprovalSession,
  report: string,
  { action, period, version, at }: Dated,
  revoked?: Approval,
): Promise<Pick<Approval, 'at' | 'recordedAt'>> {
  const { timezone } = project.manifest;
  const isDay = at !== undefined && isBareDate(at);
  const stated = isDay
    ? sql`${at}::timestamp at time zone ${timezone}`
    : sql`coalesce(${at ?? null}::timestamptz, now())`;
  const approvedAt = sql`least(${revoked?.at ?? null}::timestamptz, ${revoked?.recordedAt ?? null}::timestamptz)`;
  const [[time, now, earliest, fault] = []] = await database.query(sql`
    select annals.iso(least(greatest(stated, earliest), now())), annals.iso(now()), annals.iso(earliest), case
      when not ${isNotInFuture(sql`stated`)} then 'future'
      when ${at !== undefined} and stated < date_trunc(${isDay ? 'day' : 'second'}, earliest, ${timezone}) then 'early'
    end
    from (
      select ${stated} as stated, greatest(${timeOfVersion(scope.id, report, period, version)}, ${approvedAt}) as earliest
    ) as times`);
  if (!fault) return { at: time ?? '', recordedAt: now ?? '' };

  const what =
    action === 'reject' ? 'A rejection' : action === 'revoke' || action === 'withdraw' ? 'A revocation' : 'An approval';
  const subject = `version ${version} of ${periodOfReport(report, period, timezone)}`;
  const problem =
    fault === 'future'
      ? `in the future: it is now ${now}`
      : `before ${subject} was ${revoked ? 'approved' : 'recorded'}, at ${earliest}`;
  throw new UsageError(
    'bad_approval_time',
    `${what} cannot be dated ${at}, ${problem}. Correct --at, or leave it out.`,
  );
}
