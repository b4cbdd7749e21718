import { z } from 'zod';
import { sql } from '../../../database/sql.js';
import { UsageError } from '../../../errors.js';
import { type Entry, entrySchema, withFinalStatus } from '../../../ledger/entries.js';
import { entriesQuery } from '../../../ledger/run-summaries.js';
import { findRun, type Run } from '../../../ledger/runs.js';
import { nodeResult } from '../../../run/result.js';
import { duration, grouped, time, timeText } from '../../frame/format.js';
import { type Content, type Html, html } from '../../frame/html.js';
import { readList } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { badge, card, emptyState, facts, note, section } from '../../frame/parts.js';
import { listTable, type TableColumn } from '../../frame/table.js';
import { RUN_BADGES, runDuration, runName } from './run-parts.js';

const ENTRY_BADGES: Readonly<Record<Entry['status'], Html>> = {
  success: badge('good', 'Done'),
  pass: badge('good', 'Passed'),
  warn: badge('warn', 'Warned'),
  skipped: badge('plain', 'Skipped'),
  fail: badge('bad', 'Failed'),
  error: badge('bad', 'Failed'),
};

const COLUMNS: readonly TableColumn<Entry>[] = [
  {
    heading: 'Step',
    sort: 'name',
    cell: ({ name, kind }) => html`${name}<small>${kind.replaceAll('_', ' ')}</small>`,
  },
  { heading: 'Outcome', sort: 'outcome', cell: ({ status }) => ENTRY_BADGES[status] },
  { heading: 'Rows written', isFigure: true, sort: 'opened', cell: ({ opened }) => opened > 0 && grouped(opened) },
  { heading: 'Rows replaced', isFigure: true, sort: 'closed', cell: ({ closed }) => closed > 0 && grouped(closed) },
  { heading: 'Took', isFigure: true, sort: 'took', cell: ({ ms, status }) => status !== 'skipped' && duration(ms) },
];

export const runPage: Page = definePage({
  route: '/runs/:run',
  sitePages: 500,
  query: z.object({}),
  async load(request) {
    const { database, scope } = request.session;
    const id = request.params.run;
    const run = z.guid().safeParse(id).success ? await findRun(database, id) : null;
    if (run?.scopeId !== scope.id) throw new UsageError('unknown_run', `This project has no run ${id}.`);
    const entries = await readList(request, {
      rows: entriesQuery(run.id),
      // Details can be large, and the page needs one of them.
      item: sql`annals.entry_json(entry) || jsonb_build_object('details', jsonb_build_object('ownMoment', (entry).details->'ownMoment'))`,
      schema: entrySchema.transform(withFinalStatus),
      order: sql`rank, position`,
      sorts: { name: sql`name`, outcome: sql`rank`, opened: sql`opened`, closed: sql`closed`, took: sql`ms` },
      searched: [sql`name`, sql`kind`, sql`error_message`, sql`warnings`],
      isNeeded: run.status !== 'success',
    });
    return { run, entries };
  },
  render({ run, entries }, request) {
    const empty = emptyState(run.status === 'running' ? 'No step has ended yet' : 'The run had nothing to do');
    return {
      title: `${runName(run)}, ${timeText(run.startedAt, request.timezone)}`,
      parents: [{ name: 'Runs', href: request.link('/runs') }],
      status: RUN_BADGES[run.status],
      body: [
        card(factsOf(run, request.timezone)),
        section('Steps', [
          run.status === 'error' && entries.sort === undefined && note('Those that failed or warned come first.'),
          listTable(request, entries, { name: 'Steps', columns: COLUMNS, below: messagesOf, stacks: true, empty }),
        ]),
      ],
    };
  },
});

function factsOf(run: Run, timezone: string): Content {
  const selection = (name: string): string | undefined =>
    z.array(z.string()).safeParse(run.request[name]).data?.join(' ');
  return facts([
    ['Started by', run.caller],
    ['Took', runDuration(run)],
    ['Dated', run.pinned && time(run.clock, timezone)],
    ['Selected', selection('select')],
    ['Excluded', selection('exclude')],
    ['Git commit', run.gitCommit !== null && html`<code>${run.gitCommit}</code>`],
    ['Run', html`<code>${run.id}</code>`],
    ['Key', run.key !== run.id && html`<code>${run.key}</code>`],
  ]);
}

function messagesOf(entry: Entry): Content {
  const { status, error, warnings, ownMoment } = nodeResult(entry);
  const block = (tone: string, text: string): Html => html`<div class="output ${tone}">${text}</div>`;
  const blocks = [
    ...(error ? [block(status === 'skipped' ? 'plain' : 'bad', error.message)] : []),
    ...warnings.map((warning) => block('warn', warning)),
    ...(ownMoment ? [block('plain', ownMoment)] : []),
  ];
  return blocks.length > 0 && blocks;
}
