import { describe, it } from 'vitest';
import { type Driver, describeWithServer, SERVER_URL } from '../support/databases.js';
import { playScenario, scenariosIn } from '../support/scenario.js';

export const FOLDERS = [
  'golden',
  'as-in-dbt',
  'dbt',
  'mended',
  'safety',
  'past',
  'contracts',
  'files',
  'close',
  'stories/customers',
  'stories/products',
  'stories/income-by-hand',
  'stories/income',
];

export const PLAYS_ALL = process.env.ANNALS_TEST_SCENARIOS === 'all';

/** Every driver plays these whole. */
const ALWAYS = /^(past|close|stories\/income)\//;
const SAMPLE = 6;

/** The first driver that this machine has plays every scenario. The others each play a different sixth. */
function scenariosFor(driver: Driver): string[] {
  const all = FOLDERS.flatMap(scenariosIn);
  if (PLAYS_ALL || driver === (SERVER_URL ? 'pg' : 'pglite')) return all;
  return all.filter((file, index) => ALWAYS.test(file) || index % SAMPLE === (driver === 'pglite' ? 0 : SAMPLE / 2));
}

export function playAll(driver: Driver): void {
  (driver === 'pg' ? describeWithServer : describe)(`scenarios on ${driver}`, () => {
    it.each(scenariosFor(driver))('%s', async (file) => {
      await playScenario(file, { driver });
    });
  });
}
