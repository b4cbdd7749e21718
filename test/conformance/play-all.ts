import { describe, it } from 'vitest';
import { type Driver, describeWithServer } from '../support/databases.js';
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
  'stories/customers',
  'stories/products',
  'stories/income-by-hand',
  'stories/income',
];

export function playAll(driver: Driver): void {
  (driver === 'pg' ? describeWithServer : describe)(`scenarios on ${driver}`, () => {
    it.each(FOLDERS.flatMap(scenariosIn))('%s', async (file) => {
      await playScenario(file, { driver });
    });
  });
}
