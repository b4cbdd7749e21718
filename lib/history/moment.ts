import { UsageError } from '../errors.js';

const ISO_TIME =
  /^(\d{4}-\d\d-\d\d)(?:[T ]([01]\d|2[0-3])(:[0-5]\d)(:[0-5]\d(?:\.\d{1,9})?)? ?(Z|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)?)?$/i;

/** A time that a user wrote, as text that PostgreSQL reads the same in any session. Without a zone it is in `timezone`. */
export function parseMoment(text: string, timezone: string, what: string): string {
  const [, day, hour = '00', minute = ':00', second = ':00', zone] = ISO_TIME.exec(text.trim()) ?? [];
  if (!day || !isDay(day)) {
    throw new UsageError(
      'bad_time',
      `${what} must be a date or time in ISO 8601, such as 2026-01-31 or 2026-01-31T18:00:00Z, not "${text}".`,
    );
  }
  return `${day} ${hour}${minute}${second}${zone ?? ` ${timezone}`}`;
}

function isDay(day: string): boolean {
  const midnight = new Date(`${day}T00:00:00Z`);
  return !day.startsWith('0000') && !Number.isNaN(midnight.getTime()) && midnight.toISOString().startsWith(day);
}
