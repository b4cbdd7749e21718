import { describeRelation } from '../../database/sql.js';
import { counted } from '../../files/text/counted.js';
import type { Batch, TableRecord } from '../../ledger/batches.js';
import { excerpt } from '../excerpt.js';
import { type Content, html } from '../frame/html.js';
import type { SiteData } from '../gather/site-data.js';
import type { Snapshot } from '../gather/snapshots.js';
import type { KeyEvent, Timeline } from '../gather/timelines.js';
import { LIMITS } from '../limits.js';
import { batchChart, rankingChart } from './bar-charts.js';
import { commandLine } from './commands.js';
import { grouped, keyName, time, value } from './format.js';
import type { Page } from './layout.js';
import { collapsible, leftOut, note, omittedNote, seeCommand, table, tiles } from './parts.js';

const BATCH_KINDS: Readonly<Record<Batch['kind'], string>> = {
  run: 'run',
  backfill: 'late extract',
  adopted: 'taken over from dbt',
  repair: 'repair',
  undo: 'undo',
  erase: 'erasure',
  retire: 'retirement',
};

const EVENTS: Readonly<Record<KeyEvent['kind'], string>> = {
  first: 'First seen',
  changed: 'Changed',
  returned: 'Came back',
  deleted: 'Deleted',
};

export function snapshotPage({ manifest: { timezone } }: SiteData, stored: TableRecord, snapshot: Snapshot): Page {
  return {
    title: stored.name,
    category: html`Snapshot · <code>${describeRelation(stored.relation)}</code>`,
    summary: tiles([
      ['Current keys', grouped(snapshot.currentKeys), `by ${snapshot.keyNames.join(', ')}`],
      ['Versions', grouped(snapshot.versionCount), 'current and past'],
      ['Writes', grouped(snapshot.batches.total), html`the last on ${time(stored.last.clock, timezone)}`],
    ]),
    sections: [
      { id: 'runs', title: 'Changes per run', body: batchesOf(snapshot, timezone) },
      { id: 'columns', title: 'Columns that change most', body: renderColumnChanges(snapshot) },
      { id: 'keys', title: 'Timelines of keys', body: timelinesOf(stored.name, snapshot) },
    ],
  };
}

function batchesOf({ batches }: Snapshot, timezone: string): Content {
  const moves = batches.shown.filter(({ opened, closed }) => opened + closed > 0);
  const load = moves.find(({ number }) => number === 1);
  const later = moves.filter((batch) => batch !== load);
  const hidesFirstLoad = load && later.length > 0 && later.every(({ opened }) => opened * 4 < load.opened);
  const charted = hidesFirstLoad ? later : moves;
  const rows = batches.shown.map(({ clock, kind, runId, opened, closed, superseded }) => [
    time(clock, timezone),
    BATCH_KINDS[kind],
    ...[opened, closed, superseded].map(grouped),
    html`<code>${runId.slice(0, 8)}</code>`,
  ]);
  const counts = ['Opened', 'Closed', 'Replaced or removed'].map((figures) => ({ figures }));
  return [
    note('The runs that changed something. A new key opens a version, a deletion closes one, an update does both.'),
    charted.length > 0 && batchChart(charted.toReversed(), timezone),
    hidesFirstLoad &&
      leftOut(`from the chart, the first load of ${counted(load.opened, 'row')}, which would dwarf the rest.`),
    collapsible(
      'The runs as a table',
      table('Changes per run', ['When', 'Kind', ...counts, 'Run'], rows),
      charted.length === 0,
    ),
    omittedNote(batches, 'writes, the oldest'),
  ];
}

function renderColumnChanges({ columnChanges: { columns, updates, sampled }, columnNames }: Snapshot): Content {
  const isSample = sampled === LIMITS.sampledChanges;
  const older = isSample && leftOut(`all but the ${grouped(sampled)} versions that were closed last.`);
  if (columns.length === 0) return [note('No update has changed a column.'), older];
  const ranked = excerpt(
    columns.map(({ at, changes }) => [columnNames[at] ?? '', changes] as const),
    LIMITS.rankedColumns,
  );
  const rows = ranked.shown.map(([name, changes]) => [name, grouped(changes)]);
  return [
    note(`How often each column changed, in ${counted(updates, 'update')}.`),
    rankingChart('Updates that changed each column', ranked.shown, updates),
    collapsible('The columns as a table', table('Changes by column', ['Column', { figures: 'Updates' }], rows)),
    omittedNote(ranked, 'columns that changed'),
    older,
  ];
}

function timelinesOf(name: string, snapshot: Snapshot): Content {
  const { timelines, keyNames, versionCount } = snapshot;
  if (timelines.length === 0) return note('It has had no rows yet.');
  const each = timelines.map((timeline, index) => {
    const title = html`${keyNames.length === 1 && `${keyNames[0]} `}<b><bdi>${keyName(timeline.key)}</bdi></b> <small>${counted(timeline.versionCount, 'version')}</small>`;
    return collapsible(title, timelineOf(timeline, snapshot), index === 0);
  });
  const isWhole = timelines.reduce((sum, timeline) => sum + timeline.versionCount, 0) >= versionCount;
  const anyKey = seeCommand(commandLine('history', name, ...keyNames.map(() => 'KEY')));
  return [
    note(`By ${keyNames.join(' · ')}. Keys with the most versions come first.`),
    html`<div class="list">${each}</div>`,
    !isWhole &&
      leftOut(html`all keys but these ${timelines.length}, which changed most of late or are the newest. ${anyKey}`),
  ];
}

function timelineOf({ events, versionCount }: Timeline, { columnNames }: Snapshot): Content {
  const heading = (what: string, when: string | null): Content =>
    html`<p><b>${what}</b> <small>${when ?? ''}</small></p>`;
  const items = events.map(({ kind, starts, ends, vanished, changes, changeCount }) => {
    const cells = changes.map(
      ({ at, from, to }) =>
        html`<dt>${columnNames[at]}</dt><dd>${kind !== 'first' && html`${value(from)} → `}${value(to)}</dd>`,
    );
    return html`
      <li${kind === 'deleted' && html` class="bad"`}>${heading(EVENTS[kind], starts)}${cells.length > 0 && html`<dl>${cells}</dl>`}
        ${omittedNote({ shown: changes, total: changeCount }, 'columns')}</li>
      ${vanished && html`<li class="bad">${heading(EVENTS.deleted, ends)}</li>`}`;
  });
  return [
    omittedNote({ shown: events, total: versionCount }, 'versions, the oldest'),
    html`<ol class="timeline">${items}</ol>`,
  ];
}
