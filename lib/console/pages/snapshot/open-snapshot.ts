/** What the pages of one snapshot share. */
import type { ReadOptions } from '../../../database/database.js';
import { sessionSettings } from '../../../database/settings.js';
import { describeRelation } from '../../../database/sql.js';
import { UsageError } from '../../../errors.js';
import { didYouMean } from '../../../files/text/suggest.js';
import { snapshotPath } from '../../../history/console-paths.js';
import { HistoryTable } from '../../../history/history-table.js';
import { withEarlierLabels } from '../../../history/renamed-labels.js';
import { isTracked } from '../../../history/tracked.js';
import { type History, listHistoryTables, type TableRecord } from '../../../ledger/batches.js';
import type { ReportSession } from '../../../reports/report-table.js';
import { field, getForm } from '../../frame/forms.js';
import { type Content, html } from '../../frame/html.js';
import type { PageRequest, View } from '../../frame/page.js';
import { badge, tabs } from '../../frame/parts.js';

export const SNAPSHOT_ROUTE = '/snapshots/:snapshot';

const TABS = { overview: ['Overview', ''], rows: ['Rows', '/rows'], key: ['History of one row', '/key'] } as const;

export interface OpenSnapshot {
  readonly record: TableRecord & Pick<History, 'stored'>;
  readonly table: HistoryTable;
  readonly path: string;
  readonly options: ReadOptions;
}

/** A tracked input is left out: it copies a source that the console's viewers were never meant to read. */
export async function listSnapshots({ database, scope }: ReportSession): Promise<TableRecord[]> {
  const tables = await listHistoryTables(database, scope.id);
  return tables.filter(({ kind, last }) => kind === 'snapshot' && !isTracked(last));
}

export async function openSnapshot({
  session,
  params,
  timezone,
}: PageRequest<typeof SNAPSHOT_ROUTE>): Promise<OpenSnapshot> {
  const all = await listSnapshots(session);
  const found = all.find(({ name }) => name === params.snapshot);
  if (!found) {
    const hint = didYouMean(
      params.snapshot,
      all.map(({ name }) => name),
    );
    throw new UsageError('unknown_snapshot', `No snapshot ${params.snapshot} has been recorded.${hint}`);
  }
  const record = await withEarlierLabels(session.database, found);
  // Compiling a query takes longer than it saves in one scan.
  const options = { settings: { ...sessionSettings(timezone), jit: 'off' } };
  return { record, table: HistoryTable.of(record), path: snapshotPath(record.name), options };
}

export function snapshotHeading(
  { link }: PageRequest,
  { record, path }: OpenSnapshot,
  tab: keyof typeof TABS,
): Omit<View, 'body'> {
  const all = Object.entries(TABS).map(([name, [label, suffix]]) => ({
    label,
    href: link(path + suffix),
    isCurrent: name === tab,
  }));
  return {
    title: record.name,
    parents: [{ name: 'Snapshots', href: link('/snapshots') }],
    status: retiredBadge(record),
    subtitle: html`Every change to these rows is kept, in the database table <code>${describeRelation(record.relation)}</code>.`,
    lead: tabs('Pages of this snapshot', all),
  };
}

/** It finds a row by any value that it ever had, such as a customer's former name. */
export function searchForm(request: PageRequest, { path }: OpenSnapshot): Content {
  const input = html`<input name="q" maxlength="200" autocomplete="off" required>`;
  const controls = html`${field('Find a row by a name or any other value', input)}<button>Find</button>`;
  return getForm(request, `${path}/rows`, { show: 'all' }, controls);
}

export function retiredBadge({ last }: TableRecord): Content {
  return last.kind === 'retire' && badge('plain', 'Retired');
}
