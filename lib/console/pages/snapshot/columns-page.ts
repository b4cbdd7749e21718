import { z } from 'zod';
import { sql } from '../../../database/sql.js';
import { UsageError } from '../../../errors.js';
import { counted } from '../../../files/text/counted.js';
import { readJson } from '../../../ledger/json-queries.js';
import { grouped } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { definePage, type Page } from '../../frame/page.js';
import { emptyState, note } from '../../frame/parts.js';
import { table } from '../../frame/table.js';
import { keyParts, valueColumns } from './keys.js';
import { openSnapshot, SNAPSHOT_ROUTE, snapshotHeading } from './open-snapshot.js';
import { versionsQuery } from './versions-query.js';

const SAMPLED_VERSIONS = 5_000;

const changesSchema = z.object({
  /** How many of the versions that were closed last were looked at, and how many of those another one followed. */
  sampled: z.number(),
  updates: z.number(),
  /** A column's position, and how many of the updates changed it. The most first. */
  columns: z.array(z.object({ at: z.number(), changes: z.number() })),
});

/** A slow part of the overview. */
export const columnsPage: Page = definePage({
  route: `${SNAPSHOT_ROUTE}/columns`,
  query: z.object({}),
  async load(request) {
    const { database } = request.session;
    const open = await openSnapshot(request);
    if (keyParts(open.table).length === 0) throw new UsageError('unknown_page', 'This snapshot has no such page.');
    const versions = (await versionsQuery(database, open))();
    const query = sql`
      with closed as materialized (
        select key, id, ends, closed_by, compared from ${versions} as versions
        where closed_by is not null and not deleted
        order by closed_by desc
        limit ${SAMPLED_VERSIONS}
      ),
      updates as materialized (
        select distinct on (closed.id) closed.compared as before, next.compared as after
        from closed
        join ${versions} as next on next.key = closed.key and next.starts = closed.ends and next.id <> closed.id
        where next.opened_by between (select min(closed_by) from closed) and ${open.record.last.number} and not next.deleted
        order by closed.id, next.ends
      )
      select jsonb_build_object(
        'sampled', (select count(*) from closed),
        'updates', (select count(*) from updates),
        'columns', array(
          select jsonb_build_object('at', at - 1, 'changes', count(*))
          from (select generate_subscripts(before, 1) as at, unnest(before) <> unnest(after) as differs from updates) as cells
          where differs
          group by at
          order by count(*) desc, at
        )
      )`;
    // The planner has no statistics for these keys, and a nested loop over them would be quadratic.
    const settings = { ...open.options.settings, enable_nestloop: 'off', enable_mergejoin: 'off' };
    const [changes] = await readJson(database, query, z.unknown(), { settings });
    return { open, ...changesSchema.parse(changes) };
  },
  render({ open, sampled, updates, columns }, request) {
    const names = valueColumns(open.table).map(({ name }) => name);
    const among = sampled === SAMPLED_VERSIONS ? ' These are the most recent ones.' : '';
    return {
      ...snapshotHeading(request, open, 'overview'),
      body: [
        columns.length > 0 && note(`How often each column changed, in ${counted(updates, 'update')}.${among}`),
        table(columns, {
          name: 'Changes by column',
          stacks: true,
          empty: emptyState('No update has changed a column'),
          columns: [
            { heading: 'Column', cell: ({ at }) => names[at] },
            { heading: 'Updates', isFigure: true, cell: ({ changes }) => grouped(changes) },
            { heading: 'Share', cell: ({ changes }) => shareBar(changes / updates) },
          ],
        }),
      ],
    };
  },
});

function shareBar(share: number): Content {
  const percent = Math.round(share * 100);
  return html`<span class="share"><svg width="100" height="8" aria-hidden="true"><rect class="data" width="${Math.max(percent, 1)}" height="8" rx="2"/></svg>${percent || 'under 1'}%</span>`;
}
