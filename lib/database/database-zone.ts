import type { Database } from './database.js';
import { sql } from './sql.js';

/** `at time zone` reads these names as abbreviations, without the summer time that they have as a session's zone. */
const ZONES_OF_ABBREVIATIONS = new Map([
  ['CET', 'Europe/Brussels'],
  ['EET', 'Europe/Athens'],
  ['MET', 'Europe/Brussels'],
  ['WET', 'Europe/Lisbon'],
]);

const NAMES_OF_UTC = /^(Etc\/)?(UTC|UCT|GMT([+-]?0)?|Greenwich|Universal|Zulu)$/i;

/**
 * The zone that a new session of this role gets. A pooled session may be older than an `alter database`, and a dry
 * run's has a zone set, so `show timezone` would not do. The embedded server's own zone is its first machine's.
 */
export async function sessionZone(database: Database): Promise<string> {
  const rows = await database.query(sql`
    select coalesce(
      (select reset_val from pg_settings where name = 'TimeZone' and source = 'client'),
      (
        select substr(setting, length('timezone=') + 1)
        from pg_db_role_setting, unnest(setconfig) as setting
        where setting ilike 'timezone=%'
          and setdatabase in (0, (select oid from pg_database where datname = current_database()))
          and setrole in (0, (select oid from pg_roles where rolname = session_user))
        order by setrole desc, setdatabase desc
        limit 1
      ),
      (select reset_val from pg_settings where name = 'TimeZone' and ${database.driver !== 'pglite'})
    )`);
  const zone = (rows[0]?.[0] ?? 'UTC').replace(/^posix\//i, '');
  return NAMES_OF_UTC.test(zone) ? 'UTC' : (ZONES_OF_ABBREVIATIONS.get(zone.toUpperCase()) ?? zone);
}

/** The IANA name of a zone such as `UTC+3` or `localtime`, if it is always the same whole hours from UTC. */
export async function fixedZoneName(database: Database, zone: string): Promise<string | undefined> {
  const offsets = `
    select distinct extract(timezone from moment)::integer
    from generate_series(timestamptz '1970-01-01Z', '2040-01-01Z', '1 month') as moment`;
  const { rows } = await database.execute([offsets], { settings: { TimeZone: zone }, readOnly: true });
  const hours = Number(rows[0]?.[0]) / 3600;
  if (rows.length > 1 || !Number.isInteger(hours) || hours < -12 || hours > 14) return undefined;
  // These names have the opposite sign.
  return hours === 0 ? 'UTC' : `Etc/GMT${hours > 0 ? '-' : '+'}${Math.abs(hours)}`;
}

export function isTimeZone(name: string): boolean {
  try {
    return /^[a-z]/i.test(name) && Boolean(new Intl.DateTimeFormat('en-US', { timeZone: name }));
  } catch {
    return false;
  }
}
