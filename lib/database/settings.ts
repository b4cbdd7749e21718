import type { Settings } from './database.js';

/** Every setting that decides how a value is spelt, so that a server's defaults play no part. */
export function sessionSettings(timezone: string): Settings {
  return {
    TimeZone: timezone,
    DateStyle: 'ISO, MDY',
    IntervalStyle: 'postgres',
    extra_float_digits: '1',
    bytea_output: 'hex',
  };
}

/** The spelling of values in digests and in the archive, whatever the project's time zone. */
export const CANONICAL_SETTINGS: Settings = { ...sessionSettings('UTC'), lc_monetary: 'C' };
