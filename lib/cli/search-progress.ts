import { counted } from '../files/text/counted.js';
import type { SearchControls } from '../reports/causes/budget.js';
import type { StatusLine } from './status-line.js';

/** Shows how far a search for causes is. Each rerun draws the line, since the embedded database lets no timer run. */
export function showSearch(status: StatusLine): SearchControls {
  status.show(() => 'Replaying the versions…');
  return {
    onProgress: ({ changedRows, reruns }) =>
      status.show(() => `Looking for causes among ${counted(changedRows, 'changed row')}: rerun ${reruns}…`),
  };
}
