import type { ReportConfig } from '../../reports/report-table.js';
import { literal, matchesIn } from './values.js';

/** The table over the journal, which all of a scope's reports share. */
export const JOURNAL_TABLE = 'annals_journal';

/** A group of what stands between the quotes of a JSON string. */
const STRING = String.raw`"((?:[^"\\]|\\.)*)"`;

/**
 * Named queries that end in `versions`: those that the report's view shows, with `period_json`, `number`, `moment`,
 * `caption` and `is_approved`. `entries` is the table over its chain.
 */
export function versionSteps(report: string, { keep, timezone }: ReportConfig, entries: string): string[] {
  const member = (name: string): string => `regexp_extract(found, '"${name}":${STRING}', 1)`;
  const recorded = `recorded as (
  select ${member('period')} as period_json,
    cast(regexp_extract(found, '"version":([0-9]+)', 1) as integer) as number,
    replace(replace(${member('recorded_at')}, 'T', ' '), '+00:00', '+00') as moment,
    ${member('label')} as caption,
    ${member('digest')} as digest
  from (${matchesIn(entries, '(?s)"source":"report_versions",(.*?)"confirmed_at":')}) as records
)`;
  const zoned = `cast(substr(moment, 1, 19) || ' UTC' as timestamp with time zone) at time zone '${timezone.replaceAll("'", "''")}'`;
  const day = `substr(cast(cast(${zoned} as timestamp) as varchar), 1, 10)`;
  const place =
    keep === 'day' ? `row_number() over (partition by period_json, ${day} order by moment desc, number desc)` : '1';
  // A version that has rows has their period in its digest.
  const versions = `versions as (
  select * from (
    select period_json, number, moment, caption, approved.pin is not null as is_approved, ${place} as place
    from recorded
    left join approved_as_recorded as approved on approved.pin = cast(number as varchar) || ' ' || digest
  ) as ranked
  where place = 1 or is_approved
)`;
  return [recorded, approvedStep(report), asRecordedStep(entries), versions];
}

/** `approved_as_recorded`: an approval from after an erasure pins a digest that only the erasure's record has. */
function asRecordedStep(entries: string): string {
  return `approved_as_recorded as (
  select distinct coalesce(substr(pin, 1, length(pin) - 64) || substr(found, 1, 64), pin) as pin
  from approved
  left join (${matchesIn(entries, '"digests":"([0-9a-f ]+)"')}) as erased on substr(found, length(found) - 63) = substr(pin, length(pin) - 63)
)`;
}

/** `approved`: the number and digest that each period's last approval pins, unless it was revoked. */
function approvedStep(report: string): string {
  // An event is JSON within a JSON string, so the quotes of its own keys have one backslash, and all others more.
  const member = (name: string, value: string): string =>
    String.raw`regexp_extract(found, '(?s),\\"${name}\\":${value}', 1)`;
  const word = String.raw`\\"([a-z0-9]+)`;
  const ofReport = JSON.stringify(`,"report":${JSON.stringify(report)},`).slice(1, -1);
  return `approved as (
  select distinct pin from (
    select ${member('version', '([0-9]+)')} || ' ' || ${member('digest', word)} as pin,
      ${member('action', word)} as decision,
      row_number() over (
        partition by ${member('period', String.raw`(.*?),\\"version\\":`)}
        order by cast(${member('sequence', '([0-9]+)')} as integer) desc
      ) as place
    from (${matchesIn(JOURNAL_TABLE, `"source":"approvals","content":[{]"body":${STRING}`)}) as records
    where strpos(found, ${literal(ofReport)}) > 0 and ${member('action', word)} in ('approve', 'revoke')
  ) as events
  where place = 1 and decision = 'approve'
)`;
}
