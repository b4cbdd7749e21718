import { z } from 'zod';
import type { Cell } from '../../../database/database.js';
import { sql } from '../../../database/sql.js';
import { counted } from '../../../files/text/counted.js';
import { readJson } from '../../../ledger/json-queries.js';
import { keyName } from '../../frame/format.js';
import { field, getForm } from '../../frame/forms.js';
import { type Content, html } from '../../frame/html.js';
import type { List } from '../../frame/list.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { command, emptyState, notice, section } from '../../frame/parts.js';
import { table } from '../../frame/table.js';
import { cells, keyLink, keyNames, keyParts, linkedKey } from './keys.js';
import { type OpenSnapshot, openSnapshot, SNAPSHOT_ROUTE, searchForm, snapshotHeading } from './open-snapshot.js';
import { type KeyVersion, readTimeline, timelineView } from './timeline.js';
import { versionsQuery } from './versions-query.js';

const RECENT_KEYS = 20;

const recentSchema = z.object({ key: cells, at: z.string().nullable() });
type RecentKey = z.infer<typeof recentSchema>;

/** A link names its key in `key`, and the form in `part1`, `part2` and so on. */
export const keyPage: Page = definePage({
  route: `${SNAPSHOT_ROUTE}/key`,
  query: z.object({ key: linkedKey.optional() }),
  async load(request) {
    const open = await openSnapshot(request);
    const parts = keyParts(open.table);
    const typed = parts.map((_, index) => request.address.query[`part${index + 1}`] ?? null);
    const asked = request.query.key ?? (typed.some((part) => part !== null) ? typed : undefined);
    if (parts.length === 0) return { open };
    if (!asked) return { open, recent: await readRecentKeys(request, open) };
    const candidates = request.query.key ? [asked] : spellingsOf(asked);
    return { open, asked, timeline: await findTimeline(request, open, candidates) };
  },
  render({ open, recent, asked, timeline }, request) {
    const heading = snapshotHeading(request, open, 'key');
    if (!asked && !recent) {
      const line = command(`annals history ${open.record.name} KEY`);
      const why = html`<b>These rows are identified with a secret,</b> which the console does not use. The data team can look one up with ${line}`;
      return { ...heading, body: notice('info', why) };
    }
    const found =
      timeline &&
      section(
        `History of ${keyNames(open.record.last).join(' · ')} ${keyName(timeline.items[0]?.key ?? [])}`,
        timelineView(request, open, timeline),
        counted(timeline.total, 'version'),
      );
    return {
      ...heading,
      body: [
        lookupForm(request, open, asked),
        recent && searchForm(request, open),
        recent && section('Rows that changed last', recentTable(request, open, recent)),
        asked && (found ?? noSuchKey(request, open, asked)),
      ],
    };
  },
});

/** A pasted value may have spaces around it, and a field that is left blank stands for NULL or for empty text. */
function spellingsOf(typed: readonly Cell[]): Cell[][] {
  const trimmed = typed.map((part) => part?.trim() || null);
  const all = [[...typed], trimmed, trimmed.map((part) => part ?? '')];
  return [...new Map(all.map((key) => [JSON.stringify(key), key])).values()];
}

async function findTimeline(
  request: PageRequest,
  open: OpenSnapshot,
  candidates: readonly (readonly Cell[])[],
): Promise<List<KeyVersion> | undefined> {
  for (const key of candidates) {
    const timeline = key.length === open.table.shape.key.length && (await readTimeline(request, open, key));
    if (timeline) return timeline;
  }
  return undefined;
}

async function readRecentKeys({ session: { database } }: PageRequest, open: OpenSnapshot): Promise<RecentKey[]> {
  const versions = (await versionsQuery(database, open))();
  const recent = sql`
    select jsonb_build_object('key', key, 'at', max(at)::text)
    from (
      (select key, ends as at, closed_by as batch from ${versions} as versions where closed_by is not null order by closed_by desc limit ${RECENT_KEYS})
      union all
      (select key, starts, opened_by from ${versions} as versions where opened_by is not null order by opened_by desc limit ${RECENT_KEYS})
    ) as changes
    group by key
    order by max(batch) desc, max(at) desc, length(key::text), key
    limit ${RECENT_KEYS}`;
  return readJson(database, recent, recentSchema, open.options);
}

function lookupForm(request: PageRequest, { record, path }: OpenSnapshot, asked: readonly Cell[] = []): Content {
  const fields = keyNames(record.last).map((name, index) =>
    field(
      name,
      html`<input name="part${index + 1}" value="${asked[index] ?? ''}" autocomplete="off" spellcheck="false">`,
    ),
  );
  return getForm(request, `${path}/key`, {}, html`${fields}<button class="primary">Look up</button>`);
}

function recentTable(request: PageRequest, { record }: OpenSnapshot, recent: readonly RecentKey[]): Content {
  return table(recent, {
    name: 'Rows that changed last',
    empty: emptyState('It has had no rows yet'),
    columns: [
      {
        heading: keyNames(record.last).join(' · '),
        cell: ({ key }) => keyLink(request, record.name, key, html`<bdi>${keyName(key)}</bdi>`),
      },
      { heading: 'Changed', cell: ({ at }) => at ?? '' },
    ],
  });
}

function noSuchKey({ link, viewer }: PageRequest, { path, record }: OpenSnapshot, asked: readonly Cell[]): Content {
  const text = asked
    .find((part) => part?.trim())
    ?.trim()
    .slice(0, 200);
  const search =
    viewer &&
    text &&
    html` <a href="${link(`${path}/rows`, { q: text, show: 'all' })}">Search all columns for “${text}”</a>`;
  return emptyState(
    `No row has had the ${keyNames(record.last).join(' · ')} ${keyName(asked)}`,
    html`It must match exactly.${search}`,
  );
}
