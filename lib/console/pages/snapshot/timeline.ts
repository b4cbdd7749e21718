/** The versions of one key, newest first, with what changed in each. */
import { z } from 'zod';
import { type Cell, type Column, isDataException, type Row } from '../../../database/database.js';
import { type Sql, sql } from '../../../database/sql.js';
import { type Content, html } from '../../frame/html.js';
import { type List, readList } from '../../frame/list.js';
import type { PageRequest } from '../../frame/page.js';
import { badge, card, collapsible } from '../../frame/parts.js';
import { pager } from '../../frame/table.js';
import { cells, hasKey, storedValue, valueColumns } from './keys.js';
import type { OpenSnapshot } from './open-snapshot.js';
import { versionsQuery } from './versions-query.js';

const KINDS = { first: 'First seen', changed: 'Changed', returned: 'Came back', deleted: 'Deleted' } as const;

const versionSchema = z.object({
  key: cells,
  starts: z.string().nullable(),
  ends: z.string().nullable(),
  kind: z.enum(['first', 'changed', 'returned', 'deleted']),
  /** Whether the key then left the source, with no version to mark it. */
  vanished: z.boolean(),
  cells,
  before: cells.nullable(),
  /** The positions of the columns that were being read, and of those that changed. */
  read: z.array(z.number()),
  changed: z.array(z.number()),
});

export type KeyVersion = z.infer<typeof versionSchema>;

/** Nothing if no version has this key, or its type has no such value. */
export async function readTimeline(
  request: PageRequest,
  open: OpenSnapshot,
  key: readonly Cell[],
): Promise<List<KeyVersion> | undefined> {
  const { table, options } = open;
  const versionsWhere = await versionsQuery(request.session.database, open);
  // Current and closed versions each have their own index.
  const ofKey = (state: Sql): Sql => versionsWhere(sql`${hasKey(table, key)} and ${state}`);
  const timeline = await readList(request, {
    rows: sql`
      select *, row_number() over in_order as place,
        lag(cells) over in_order as before, lag(compared) over in_order as compared_before,
        lag(deleted) over in_order or lag(ends) over in_order < starts as was_gone,
        ends is not null and not deleted and coalesce(lead(starts) over in_order > ends, true) as vanished
      from (${ofKey(table.isCurrent)} union all ${ofKey(table.isClosed)}) as versions
      window in_order as (order by starts, ends, opened_by, id)`,
    item: sql`jsonb_build_object(
      'key', key, 'starts', starts::text, 'ends', ends::text, 'vanished', vanished, 'cells', cells, 'before', before,
      'kind', case when deleted then 'deleted' when place = 1 then 'first' when was_gone then 'returned' else 'changed' end,
      'read', array(select at - 1 from generate_subscripts(cells, 1) as at where compared[at] is not null or cells[at] is not null),
      'changed', array(select at - 1 from generate_subscripts(cells, 1) as at where compared[at] <> compared_before[at])
    )`,
    schema: versionSchema,
    order: sql`place desc`,
    options,
  }).catch((error: unknown) => {
    if (isDataException(error)) return undefined;
    throw error;
  });
  return timeline?.total ? timeline : undefined;
}

export function timelineView(request: PageRequest, { table }: OpenSnapshot, timeline: List<KeyVersion>): Content {
  const columns = valueColumns(table);
  const items = timeline.items.map((version) => {
    const { kind, starts, ends, vanished } = version;
    const isCurrent = ends === null && kind !== 'deleted';
    return html`
      ${vanished && html`<li class="bad">${heading(KINDS.deleted, ends)}</li>`}
      <li${kind === 'deleted' && html` class="bad"`}>
        ${heading(KINDS[kind], starts, isCurrent && badge('good', 'Current'))}${valuesOf(version, columns)}
      </li>`;
  });
  return [card(html`<ol class="timeline versions">${items}</ol>`), pager(request, timeline, 'Versions')];
}

function heading(what: string, when: Cell, aside?: Content): Content {
  return html`<p><b>${what}</b> <small>${when ?? 'at an unknown time'}</small> ${aside}</p>`;
}

function valuesOf({ kind, cells, before, read, changed }: KeyVersion, columns: readonly Column[]): Content {
  if (kind === 'deleted') return undefined;
  const list = (positions: readonly number[], show: (at: number) => Content): Content =>
    html`<dl>${positions.map((at) => html`<dt>${columns[at]?.name}</dt><dd>${show(at)}</dd>`)}</dl>`;
  const valueIn = (row: Row | null, at: number): Content => storedValue(row?.[at] ?? null, columns[at]?.type ?? 'text');
  const whole = list(read, (at) => valueIn(cells, at));
  if (kind === 'first') return whole;
  return [
    changed.length > 0
      ? list(changed, (at) => html`<span class="before">${valueIn(before, at)} →</span> ${valueIn(cells, at)}`)
      : html`<p class="note">No value differs from the version before.</p>`,
    changed.length < read.length && collapsible('All values', whole),
  ];
}
