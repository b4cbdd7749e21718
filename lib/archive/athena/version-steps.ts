import type { ReportConfig } from '../../reports/report-table.js';
import { literal, matchesIn, wallClock } from './values.js';

/** The table over the journal, which all of a scope's reports share. */
export const JOURNAL_TABLE = 'annals_journal';

/** A group of what stands between the quotes of a JSON string. */
const STRING = String.raw`"((?:[^"\\]|\\.)*)"`;

/**
 * Named queries that end in `versions`, with `period_json`, `number`, `moment` and `caption`. `is_kept`, `is_approved`
 * and `is_current` say which of the report's views show a version. `entries` is the table over its chain.
 */
export function versionSteps(report: string, { keep, timezone }: ReportConfig, entries: string): string[] {
  const member = (name: string): string => `regexp_extract(found, '"${name}":${STRING}', 1)`;
  const recorded = `recorded as (
  select ${member('period')} as period_json,
    cast(regexp_extract(found, '"version":([0-9]+)', 1) as integer) as number,
    replace(replace(${member('recorded_at')}, 'T', ' '), '+00:00', '+00') as moment,
    ${member('label')} as caption,
    ${member('digest')} as digest,
    replace(regexp_extract(line, '"committedAt":"([^"Z]+)', 1), 'T', ' ') as committed
  from (${matchesIn(entries, '(?s)"source":"report_versions",(.*?)"confirmed_at":')}) as records
)`;
  const zoned = `cast(substr(moment, 1, 19) || ' UTC' as timestamp with time zone)`;
  const day = `substr(cast(${wallClock(zoned, timezone)} as varchar), 1, 10)`;
  const isFirst = (partition: string, order: string): string =>
    `row_number() over (partition by ${partition} order by ${order}, number desc) = 1`;
  const isKept = keep === 'day' ? `is_approved or ${isFirst(`period_json, ${day}`, 'moment desc')}` : 'true';
  // Release 0.1.0 took a time in the future, which must not order anything.
  const isCurrent = isFirst('period_json', 'is_approved desc, least(moment, committed) desc');
  // The ledger spells a period with spaces, and an event without.
  const versions = `versions as (
  select period_json, number, moment, caption, is_approved, ${isKept} as is_kept, ${isCurrent} as is_current
  from (
    select recorded.*, approved.pin is not null as is_approved
    from recorded
    left join approved_as_recorded as approved on approved.pin = cast(number as varchar) || ' ' || digest
      and approved.period = replace(period_json, ' ', '')
  ) as judged
)`;
  return [recorded, approvedStep(report), asRecordedStep(entries), versions];
}

/** `approved_as_recorded`: an approval from after an erasure pins a digest that only the erasure's record has. */
function asRecordedStep(entries: string): string {
  return `approved_as_recorded as (
  select distinct replace(period, ' ', '') as period, coalesce(substr(pin, 1, length(pin) - 64) || substr(found, 1, 64), pin) as pin
  from approved
  left join (${matchesIn(entries, '"digests":"([0-9a-f ]+)"')}) as erased on substr(found, length(found) - 63) = substr(pin, length(pin) - 63)
)`;
}

/** `approved`: the number and digest that each `period`'s last approval pins, unless it was revoked. */
function approvedStep(report: string): string {
  // An event is JSON within a JSON string, so the quotes of its own keys have one backslash, and all others more.
  const member = (name: string, value: string): string =>
    String.raw`regexp_extract(found, '(?s),\\"${name}\\":${value}', 1)`;
  const word = String.raw`\\"([a-z0-9]+)`;
  const period = member('period', String.raw`(.*?),\\"version\\":`);
  const ofReport = JSON.stringify(`,"report":${JSON.stringify(report)},`).slice(1, -1);
  return `approved as (
  select pin, period from (
    select ${member('version', '([0-9]+)')} || ' ' || ${member('digest', word)} as pin,
      ${member('action', word)} as decision, ${period} as period,
      row_number() over (
        partition by ${period}
        order by cast(${member('sequence', '([0-9]+)')} as integer) desc
      ) as place
    from (${matchesIn(JOURNAL_TABLE, `"source":"approvals","content":[{]"body":${STRING}`)}) as records
    where strpos(found, ${literal(ofReport)}) > 0 and ${member('action', word)} in ('approve', 'revoke')
  ) as events
  where place = 1 and decision = 'approve'
)`;
}
