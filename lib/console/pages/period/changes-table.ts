/** The values that differ between two versions: how many, one page of them, and all of them for a file. */
import { z } from 'zod';
import type { Column } from '../../../database/database.js';
import { allOf, ident, join, type Sql, sql } from '../../../database/sql.js';
import { counted } from '../../../files/text/counted.js';
import { hasZone } from '../../../history/conversions.js';
import { readJson } from '../../../ledger/json-queries.js';
import type { Version } from '../../../ledger/report-versions.js';
import { sortKey } from '../../../reports/digest.js';
import { loadStoredVersion, type StoredVersion } from '../../../reports/read/provenance.js';
import { isFigure } from '../../../reports/replay/figures.js';
import { downloadLinks, type FileRows, rowsOfQuery } from '../../frame/downloads.js';
import { figure, percentChange, signed, value } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { type List, readList } from '../../frame/list.js';
import { badge, emptyState, note, section } from '../../frame/parts.js';
import { choiceLinks, listTable, type TableColumn } from '../../frame/table.js';
import { type ChangesQuery, changesQuery } from './changes-query.js';
import { rowInAddress } from './one-row.js';
import type { OpenPeriod, PeriodRequest } from './open-period.js';
import { columnsOf } from './rows-table.js';

export type Pair = readonly [from: StoredVersion, to: StoredVersion];

const kindSchema = z.enum(['changed', 'added', 'removed']);
export const changesFilter = z.object({ kind: kindSchema.optional(), column: z.string().optional() });
export type ChangesFilter = z.infer<typeof changesFilter>;

const text = z.string().nullable();
const countSchema = z.object({
  kind: kindSchema,
  rows: z.number(),
  bareRows: z.number(),
  byColumn: z.array(z.number()),
});
const lineSchema = z.object({ key: z.array(text), kind: kindSchema, name: text, from: text, to: text, change: text });
type Line = z.infer<typeof lineSchema>;

export interface Changes extends Pick<ChangesQuery, 'keys' | 'values'> {
  readonly pair: Pair;
  /** Of each kind of change that there is. */
  readonly counts: readonly z.infer<typeof countSchema>[];
  readonly list: List<Line>;
}

export function countChanges(open: OpenPeriod, pair: Pair): Promise<Changes['counts']> {
  return readJson(open.session.database, changesQuery(open, ...pair).counts, countSchema, open.options);
}

export async function readChanges(
  request: PeriodRequest<ChangesFilter>,
  open: OpenPeriod,
  pair: Pair,
): Promise<Changes> {
  const { keys, values, lines } = changesQuery(open, ...pair);
  const counts = await countChanges(open, pair);

  const { kind, column } = request.query;
  const place = values.findIndex(({ name }) => name === column);
  const kept = counts
    .filter((count) => kind === undefined || count.kind === kind)
    .flatMap(({ bareRows, byColumn }) => (column === undefined ? [bareRows, ...byColumn] : (byColumn[place] ?? 0)));
  const [earlier, later] = [
    sql`coalesce(earlier_text, earlier_figure::text)`,
    sql`coalesce(later_text, later_figure::text)`,
  ];
  const isKept = allOf([kind && sql`kind = ${kind}`, column !== undefined && sql`name = ${column}`]);
  const keyTexts = keys.map((_, index) => sql`${ident(`key_${index}`)}::text`);
  const list = await readList(request, {
    rows: sql`select * from (${lines}) as lines where ${isKept}`,
    item: sql`
      jsonb_build_object(
        'key', array[${join(keyTexts)}]::text[], 'kind', kind, 'name', name,
        'from', ${earlier}, 'to', ${later}, 'change', change::text
      )`,
    schema: lineSchema,
    order: usualOrder(keys),
    sorts: {
      ...Object.fromEntries(keyOrder(keys).map((key, index) => [`key${index}`, key])),
      column: sql`name`,
      from: sql`earlier_figure`,
      to: sql`later_figure`,
      change: sql`abs(change)`,
      percent: sql`abs(percent)`,
    },
    searched: [...keyTexts, sql`name`, earlier, later, sql`change`],
    isNeeded: true,
    total: kept.reduce((sum, count) => sum + count, 0),
    options: open.options,
  });
  return { keys, values, pair, counts, list };
}

export async function loadPair(
  { session, report }: OpenPeriod,
  [from, to]: readonly [Version, Version],
): Promise<Pair> {
  return [await loadStoredVersion(session, report, from), await loadStoredVersion(session, report, to)];
}

export function changesSection(request: PeriodRequest<ChangesFilter>, open: OpenPeriod, changes: Changes): Content {
  const [from, to] = changes.pair.map(({ version }) => version.version);
  const downloads = changes.counts.length > 0 && downloadLinks(request, `${open.path}/changes`, { from, to });
  return section(`What changed from version ${from} to ${to}`, changesTable(request, open, changes), downloads);
}

function changesTable(request: PeriodRequest<ChangesFilter>, open: OpenPeriod, changes: Changes): Content {
  const { keys, pair, counts, list } = changes;
  const [from, to] = pair;
  if (counts.length === 0) return [describeColumns(open, pair), emptyState('The two versions have the same values')];

  const keyColumns = keys.map(
    ({ name }, index): TableColumn<Line> => ({
      heading: name,
      sort: `key${index}`,
      cell: (line) => value(line.key[index] ?? null),
    }),
  );
  const end = (side: 'from' | 'to', { version }: StoredVersion, lacking: Line['kind']): TableColumn<Line> => ({
    heading: `Version ${version.version}`,
    sort: side,
    isFigure: true,
    cell(line) {
      if (line.kind === lacking) return badge(lacking === 'added' ? 'info' : 'plain', `Row ${lacking}`);
      return line.name !== null && (line.change === null ? value : figure)(line[side]);
    },
  });
  // An explanation spells its times in UTC, so it would not find such a row.
  const canLinkRows = request.viewer && keys.length > 0 && !keys.some(({ type }) => hasZone(type));
  const table = listTable(request, list, {
    name: 'Changes',
    stacks: true,
    columns: [
      ...keyColumns,
      { heading: 'Column', sort: 'column', cell: ({ name }) => name ?? undefined },
      end('from', from, 'added'),
      end('to', to, 'removed'),
      {
        heading: 'Change',
        sort: 'change',
        isFigure: true,
        cell: ({ change }) => change !== null && html`<b>${figure(change, signed)}</b>`,
      },
      { heading: '%', sort: 'percent', isFigure: true, cell: (line) => percentChange(line.change, line.from) },
      ...(canLinkRows ? [whyColumn(request, open, pair)] : []),
    ],
    empty: emptyState('No change is of that kind and in that column'),
  });
  const order = list.sort === undefined && list.total > 1 && ' The largest change comes first.';
  return [
    note(html`${describeCounts(changes)}.${order}`),
    describeColumns(open, pair),
    choices(request, changes),
    html`<div class="dense">${table}</div>`,
  ];
}

/** Leads to the explanation, kept to the line's row. */
function whyColumn({ link }: PeriodRequest, { path }: OpenPeriod, [from, to]: Pair): TableColumn<Line> {
  const versions = { from: from.version.version, to: to.version.version };
  return {
    heading: html`<span class="unseen">Explanation</span>`,
    cell({ key }) {
      const row = rowInAddress(key);
      return html`<a href="${link(`${path}/why`, { ...versions, row })}" aria-label="Why: ${row}">Why</a>`;
    },
  };
}

/** Figures and other values have columns of their own, so that a spreadsheet takes no text for a number. */
export function changesFile(open: OpenPeriod, pair: Pair): FileRows {
  const { keys, values, lines } = changesQuery(open, ...pair);
  const [from, to] = pair.map(({ version }) => `version ${version.version}`);
  const ofText = [
    { name: `text in ${from}`, type: 'text', value: sql`earlier_text` },
    { name: `text in ${to}`, type: 'text', value: sql`later_text` },
  ];
  return rowsOfQuery(open.session.database, {
    rows: lines,
    columns: [
      ...keys.map((key, index) => ({ ...key, value: ident(`key_${index}`) })),
      { name: 'row', type: 'text', value: sql`kind` },
      { name: 'column', type: 'text', value: sql`name` },
      { name: `${from}`, type: 'numeric', value: sql`earlier_figure` },
      { name: `${to}`, type: 'numeric', value: sql`later_figure` },
      { name: 'change', type: 'numeric', value: sql`change` },
      { name: 'change %', type: 'numeric', value: sql`percent` },
      ...(values.every(({ type }) => isFigure(type)) ? [] : ofText),
    ],
    order: usualOrder(keys),
    options: open.options,
  });
}

function keyOrder(keys: readonly Column[]): Sql[] {
  return keys.map(({ type }, index) => sortKey('listed', { name: `key_${index}`, type }));
}

function usualOrder(keys: readonly Column[]): Sql {
  return join([sql`abs(change) desc nulls last`, ...keyOrder(keys), sql`pair`, sql`place`]);
}

function describeCounts({ counts }: Changes): string {
  const parts = kindSchema.options.flatMap((kind) => {
    const found = counts.find((count) => count.kind === kind);
    return found ? `${counted(found.rows, 'row')} ${kind}` : [];
  });
  return parts.join(', ');
}

function describeColumns(open: OpenPeriod, [from, to]: Pair): Content {
  const onlyIn = (one: StoredVersion, other: StoredVersion): Content => {
    const lacking = columnsOf(open, one).filter((column) => !columnsOf(open, other).includes(column));
    const names = lacking.map(({ name }) => name).join(', ');
    return (
      names !== '' &&
      note(html`Only version ${one.version.version} has the column${lacking.length > 1 && 's'} <b>${names}</b>.`)
    );
  };
  return [onlyIn(from, to), onlyIn(to, from)];
}

/** Links that keep one kind of change, or one column. */
function choices(request: PeriodRequest<ChangesFilter>, { counts, values }: Changes): Content {
  if (!request.viewer) return undefined;
  const group = (name: keyof ChangesFilter, all: string, options: readonly (readonly [string, string])[]): Content =>
    (options.length > 1 || request.query[name] !== undefined) &&
    choiceLinks(request, name, [[undefined, all], ...options]);
  const labels = { changed: 'Changed', added: 'Added', removed: 'Removed' };
  const kinds = kindSchema.options
    .filter((kind) => counts.some((count) => count.kind === kind))
    .map((kind) => [kind, labels[kind]] as const);
  const columns = values
    .filter((_, place) => counts.some(({ byColumn }) => byColumn[place]))
    .map(({ name }) => [name, name] as const);
  return html`<div class="choices">${group('column', 'All columns', columns)}${group('kind', 'All rows', kinds)}</div>`;
}
