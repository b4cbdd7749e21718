/** The flags and the progress of a search for causes. */
import { Option } from 'commander';
import { z } from 'zod';
import { counted } from '../files/text/counted.js';
import { DEFAULT_BUDGET, type SearchControls } from '../reports/causes/budget.js';
import type { StatusLine } from './status-line.js';

export const searchOptions = {
  maxReruns: z.coerce.number().int().nonnegative().optional(),
  maxSeconds: z.coerce.number().nonnegative().optional(),
};

export function searchFlags(): Option[] {
  const { maxReruns, maxSeconds } = DEFAULT_BUDGET;
  return [
    new Option('--max-reruns <count>', `how often the search for causes may run the SQL (default: ${maxReruns})`),
    new Option('--max-seconds <count>', `how long the search for causes may take (default: ${maxSeconds})`),
  ];
}

/** Shows how far a search for causes is. Each rerun draws the line, since the embedded database lets no timer run. */
export function showSearch(status: StatusLine): SearchControls {
  status.show(() => 'Replaying the versions…');
  return {
    onProgress: ({ changedRows, reruns }) =>
      status.show(() => `Looking for causes among ${counted(changedRows, 'changed row')}: rerun ${reruns}…`),
  };
}
