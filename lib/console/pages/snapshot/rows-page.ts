import type { Row } from '../../../database/database.js';
import { join, type Sql, sql } from '../../../database/sql.js';
import { UsageError } from '../../../errors.js';
import { counted } from '../../../files/text/counted.js';
import { isNumber } from '../../../history/column-types.js';
import { isMoment } from '../../../history/conversions.js';
import { downloadLinks, fileOrParts, fileQuery, rowsOfQuery } from '../../frame/downloads.js';
import { time, value } from '../../frame/format.js';
import { field, getForm } from '../../frame/forms.js';
import { type Content, html } from '../../frame/html.js';
import { type List, readList } from '../../frame/list.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { emptyState, note, notice, section } from '../../frame/parts.js';
import { choiceLinks, listTable, type TableColumn } from '../../frame/table.js';
import { cells, keyLink, storedValue, textsOf } from './keys.js';
import { type OpenSnapshot, openSnapshot, SNAPSHOT_ROUTE, snapshotHeading } from './open-snapshot.js';
import { isDatedByTime, showsAllVersions, type TableAt, type Times, tableAt, timesQuery } from './table-at.js';

/** A function takes 100 arguments. */
const VALUES_IN_A_CALL = 99;
/** Spelling numbers and times takes most of a search, so it is done only for a filter that one could have. */
const PART_OF_A_NUMBER = /^[\d\s.,:+e-]*$|nan|inf|bc/i;

export const snapshotRowsPage: Page = definePage({
  route: `${SNAPSHOT_ROUTE}/rows`,
  query: timesQuery,
  // A snapshot may have millions of rows, and each page counts them.
  sitePages: 50,
  async load(request) {
    const open = await openSnapshot(request);
    try {
      const at = await tableAt(request, open, request.query);
      return { open, at, list: await readRows(request, open, at) };
    } catch (error) {
      // The form stays, so that the time can be corrected.
      if (error instanceof UsageError && error.code === 'bad_time') return { open, fault: error.message };
      throw error;
    }
  },
  render({ open, at, list, fault }, request) {
    const { query, timezone } = request;
    const heading = snapshotHeading(request, open, 'rows');
    const form = timesForm(request, open, query);
    if (!at) return { ...heading, body: [form, notice('warn', fault)] };
    const empty = at.unknownUntil
      ? emptyState('Nothing was known then', html`The first rows came on ${time(at.unknownUntil, timezone)}.`)
      : emptyState('There are no rows');
    const rows = listTable(request, list, { name: 'Rows', columns: tableColumns(request, open, at, list), empty });
    const downloads = (list.total > 0 || list.q !== '') && downloadLinks(request, `${open.path}/rows`, query);
    return { ...heading, body: [form, section(titleOf(list, query), [versionChoices(request), rows], downloads)] };
  },
});

export const snapshotDownload: Page = definePage({
  route: `${SNAPSHOT_ROUTE}/rows/download`,
  query: timesQuery.extend(fileQuery.shape),
  async load(request) {
    const { link, query, session } = request;
    const open = await openSnapshot(request);
    const { name } = open.record;
    const words = [
      name,
      showsAllVersions(query) && 'all versions',
      query.as_of && `as of ${query.as_of}`,
      query.known_at && `known at ${query.known_at}`,
    ];
    const heading = { words: words.flatMap((word) => word || []), parents: [{ name, href: link(open.path) }] };
    const source = rowsOfQuery(session.database, { ...(await tableAt(request, open, query)), options: open.options });
    return fileOrParts(request, heading, source);
  },
  render: (answer) => answer,
});

function readRows(
  request: PageRequest,
  { options }: OpenSnapshot,
  { rows, columns, order, backwards }: TableAt,
): Promise<List<Row>> {
  return readList(request, {
    rows,
    item: sql`to_jsonb(${textsOf(columns.map((column) => column.value))})`,
    schema: cells,
    order,
    backwards,
    sorts: Object.fromEntries(columns.map(({ name, sort }) => [name, sort])),
    searched: searchedTexts(columns, request.address.query.q ?? ''),
    canSample: true,
    options,
  });
}

/** One long text is searched faster than many short ones. No filter has a line break, so none matches across two values. */
function searchedTexts(columns: TableAt['columns'], filter: string): Sql[] {
  const mayMatch = (type: string): boolean => PART_OF_A_NUMBER.test(filter) || !(isNumber(type) || isMoment(type));
  const texts = columns
    .filter(({ role, type }) => role !== 'validity' && mayMatch(type))
    .map((column) => (column.type === 'boolean' ? sql`${column.value}::text` : column.value));
  const values = texts.length > 0 ? texts : [sql`''`];
  return Array.from({ length: Math.ceil(values.length / VALUES_IN_A_CALL) }, (_, index) => {
    const some = values.slice(index * VALUES_IN_A_CALL, (index + 1) * VALUES_IN_A_CALL);
    return sql`concat_ws(chr(10), ${join(some)})`;
  });
}

function versionChoices(request: PageRequest<string, Times>): Content {
  if (!request.viewer || request.query.as_of) return undefined;
  const options = [
    [undefined, 'Current rows'],
    ['all', 'All versions, past and current'],
  ] as const;
  return html`<div class="choices">${choiceLinks(request, 'show', options)}</div>`;
}

function titleOf({ total, q }: List<Row>, query: Times): string {
  const { as_of, known_at } = query;
  const noun = showsAllVersions(query) ? 'version' : as_of || known_at ? 'row' : 'current row';
  const kind = q ? `matching ${noun}` : noun;
  const times = [as_of && `as of ${as_of}`, known_at && `as known at ${known_at}`].filter(Boolean).join(', ');
  return `${counted(total, kind)} ${times}`.trim();
}

function timesForm(request: PageRequest, { table, path }: OpenSnapshot, times: Times): Content {
  const { viewer, timezone, address } = request;
  const timeField = (label: string, name: 'as_of' | 'known_at'): Content =>
    field(
      label,
      html`<input name="${name}" value="${times[name] ?? ''}" placeholder="YYYY-MM-DD HH:MM" autocomplete="off">`,
    );
  const { sort, order, q, show } = address.query;
  const controls = html`
    ${isDatedByTime(table) && timeField('As of', 'as_of')}${timeField('As known at', 'known_at')}
    <button class="primary">Show</button>`;
  const help =
    '“As of” shows the rows that were valid at a time. “As known at” leaves out what was recorded later, such as corrections. ' +
    `Times are in ${timezone}, and a date alone means the start of that day.`;
  return [getForm(request, `${path}/rows`, { sort, order, q, show }, controls), viewer && note(help)];
}

function tableColumns(request: PageRequest, open: OpenSnapshot, at: TableAt, list: List<Row>): TableColumn<Row>[] {
  const { key } = at.table.shape;
  // A timeline goes by today's key. A site writes each page that is linked, so there a long list links to none.
  const isLinked = key.join() === open.table.shape.key.join() && (request.viewer || list.total <= list.pageSize);
  // No row that is current has an end.
  const { as_of, show } = request.address.query;
  const shown = as_of || show ? at.columns : at.columns.slice(0, -1);
  return shown.map(({ name, type, role }, index) => ({
    heading: name,
    sort: name,
    isFigure: role === 'value' && isNumber(type),
    cell(row) {
      const cell = row[index] ?? null;
      if (role === 'validity') return cell === null ? '' : html`<data value="${cell}">${cell}</data>`;
      if (role === 'key' && isLinked) return keyLink(request, open.record.name, row.slice(0, key.length), value(cell));
      return role === 'value' ? storedValue(cell, type) : value(cell);
    },
  }));
}
