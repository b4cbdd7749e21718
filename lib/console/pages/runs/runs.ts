import { z } from 'zod';
import { sql } from '../../../database/sql.js';
import { countRuns, runSummaryOf, runSummarySchema, runsQuery } from '../../../ledger/run-summaries.js';
import { grouped } from '../../frame/format.js';
import { readList } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { emptyState, tabs } from '../../frame/parts.js';
import { listTable } from '../../frame/table.js';
import { runsTable } from './run-parts.js';

export const runsPage: Page = definePage({
  route: '/runs',
  query: z.object({ show: z.enum(['all', 'failed']).default('all') }),
  async load(request) {
    const { database, scope } = request.session;
    const counts = await countRuns(database, scope.id, 0);
    const runs = await readList(request, {
      rows: runsQuery(scope.id, request.query.show),
      total: counts[request.query.show],
      item: runSummaryOf(sql`listed.id`),
      schema: runSummarySchema,
      order: sql`started_at desc, id`,
      sorts: {
        started: sql`started_at`,
        run: sql`coalesce(job, command)`,
        outcome: sql`status`,
        took: sql`finished_at - started_at`,
      },
      searched: [sql`concat_ws(' ', job, command, caller, id, key)`],
    });
    return { counts, runs };
  },
  render({ counts, runs }, request) {
    const { link, query } = request;
    const onlyFailed = query.show === 'failed';
    return {
      title: 'Runs',
      subtitle: 'Every time that annals read the data or changed the history.',
      lead: tabs('Runs to show', [
        { label: 'All', href: link('/runs'), count: grouped(counts.all), isCurrent: !onlyFailed },
        {
          label: 'Failed',
          href: link('/runs', { show: 'failed' }),
          count: grouped(counts.failed),
          isCurrent: onlyFailed,
        },
      ]),
      body: listTable(request, runs, {
        ...runsTable(request, 'Runs'),
        empty: emptyState(onlyFailed ? 'No run has failed' : 'There has been no run'),
      }),
    };
  },
});
