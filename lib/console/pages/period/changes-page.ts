import { definePage, type Page } from '../../frame/page.js';
import { changesFilter, changesSection, loadPair, readChanges } from './changes-table.js';
import { partHeading } from './heading.js';
import { openPeriod, PERIOD_ROUTE, pairQuery, requirePair } from './open-period.js';

/** The review's comparison by itself, for versions so large that the review does not wait for it. */
export const changesPage: Page = definePage({
  route: `${PERIOD_ROUTE}/changes`,
  query: pairQuery.extend(changesFilter.shape),
  async load(request) {
    const open = await openPeriod(request);
    return { open, changes: await readChanges(request, open, await loadPair(open, requirePair(open, request.query))) };
  },
  render: ({ open, changes }, request) => ({
    ...partHeading(request, open, changes.pair[0].version, changes.pair[1].version),
    body: changesSection(request, open, changes),
  }),
});
