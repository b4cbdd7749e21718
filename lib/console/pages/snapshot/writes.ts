/** A snapshot's batches, as a list and a chart. */
import type { z } from 'zod';
import { raw, sql } from '../../../database/sql.js';
import { runPath } from '../../../history/console-paths.js';
import { type Batch, batchSchema, type TableRecord } from '../../../ledger/batches.js';
import { batchCounts } from '../../../ledger/snapshots.js';
import { grouped, time, timeText } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { type List, readList } from '../../frame/list.js';
import type { PageRequest } from '../../frame/page.js';
import { listTable } from '../../frame/table.js';

const KINDS: Readonly<Record<Batch['kind'], string>> = {
  run: 'Run',
  backfill: 'Loaded from a file',
  adopted: 'Taken over from dbt',
  repair: 'Repair',
  undo: 'Undo',
  erase: 'Erasure',
  retire: 'Retirement',
};

const COUNTS = { opened: 'Versions started', closed: 'Versions ended', superseded: 'Versions corrected' } as const;
const COUNT_NAMES = ['opened', 'closed', 'superseded'] as const;

/** The bars' room, and where it starts, in pixels. */
const CHART = { height: 130, top: 22 };

const writeSchema = batchSchema.pick({
  kind: true,
  runId: true,
  clock: true,
  opened: true,
  closed: true,
  superseded: true,
});
type Write = z.infer<typeof writeSchema>;

export function readWrites(request: PageRequest, { id, last }: TableRecord): Promise<List<Write>> {
  return readList(request, {
    rows: batchCounts(id),
    total: last.number,
    item: sql`jsonb_build_object(
      'kind', kind, 'runId', run_id, 'clock', annals.iso(clock), 'opened', opened, 'closed', closed, 'superseded', superseded
    )`,
    schema: writeSchema,
    order: sql`number desc`,
    sorts: Object.fromEntries(['clock', 'kind', ...COUNT_NAMES].map((name) => [name, raw(name)])),
    ...(request.viewer && { pageSize: 20 }),
  });
}

export function writesTable(request: PageRequest, writes: List<Write>): Content {
  return listTable(request, writes, {
    name: 'Writes',
    stacks: true,
    columns: [
      {
        heading: 'When',
        sort: 'clock',
        cell: ({ runId, clock }) =>
          html`<a href="${request.link(runPath(runId))}">${time(clock, request.timezone)}</a>`,
      },
      { heading: 'Kind', sort: 'kind', cell: ({ kind }) => KINDS[kind] },
      ...COUNT_NAMES.map((name) => ({
        heading: COUNTS[name],
        sort: name,
        isFigure: true,
        cell: (write: Write) => grouped(write[name]),
      })),
    ],
  });
}

/** Versions opened above the line, and closed below it. The first load is left out, since the other bars would be too small beside it. */
export function writesChart(newestFirst: readonly Batch[], timezone: string): Content {
  const batches = newestFirst.filter(({ number, opened, closed }) => number > 1 && opened + closed > 0).reverse();
  if (batches.length < 2) return undefined;
  const mostOpened = Math.max(...batches.map(({ opened }) => opened));
  const mostClosed = Math.max(...batches.map(({ closed }) => closed));
  const size = (count: number): number => Math.ceil((count / (mostOpened + mostClosed)) * CHART.height);
  const zero = CHART.top + size(mostOpened);
  const slot = 100 / Math.max(batches.length, 12);
  const bars = batches.map(({ clock, opened, closed }, index) => {
    const across = html`x="${(index * slot).toFixed(2)}%" width="${(slot * 0.7).toFixed(2)}%"`;
    return html`
      <g><title>${timeText(clock, timezone)}: ${grouped(opened)} started, ${grouped(closed)} ended</title>
        <rect class="data" ${across} y="${zero - size(opened) - 1}" height="${size(opened)}"/>
        <rect class="level" ${across} y="${zero + 1}" height="${size(closed)}"/>
      </g>`;
  });
  const span = [batches[0], batches.at(-1)].map((batch) => batch && timeText(batch.clock, timezone));
  const bottom = CHART.top + CHART.height + 20;
  return html`
    <figure>
      <figcaption>The last ${batches.length} changes <small>${[...new Set(span)].join(' to ')}</small></figcaption>
      <svg width="100%" height="${bottom + 4}" role="img" aria-label="Versions started and ended each time. The table below has the counts.">
        <text class="data" y="12">▲ Versions started, at most ${grouped(mostOpened)}</text>
        ${bars}
        <line class="guide" x1="0" x2="100%" y1="${zero}" y2="${zero}"/>
        <text class="soft" y="${bottom}">▼ Versions ended, at most ${grouped(mostClosed)}</text>
      </svg>
    </figure>`;
}
