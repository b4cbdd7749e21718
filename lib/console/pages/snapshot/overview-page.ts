import { z } from 'zod';
import { sql } from '../../../database/sql.js';
import { readLastBatches, rowsLeftByBatches } from '../../../ledger/batches.js';
import { readJson } from '../../../ledger/json-queries.js';
import { grouped, time } from '../../frame/format.js';
import { html } from '../../frame/html.js';
import { definePage, type Page } from '../../frame/page.js';
import { note, section, tiles } from '../../frame/parts.js';
import { slowPart } from '../../frame/slow-part.js';
import { keyNames, keyParts } from './keys.js';
import { openSnapshot, SNAPSHOT_ROUTE, searchForm, snapshotHeading } from './open-snapshot.js';
import { readWrites, writesChart, writesTable } from './writes.js';

const CHARTED_WRITES = 60;

export const snapshotPage: Page = definePage({
  route: SNAPSHOT_ROUTE,
  query: z.object({}),
  async load(request) {
    const { database } = request.session;
    const open = await openSnapshot(request);
    const { record, table, options } = open;
    const counts = sql`
      select jsonb_build_array(count(*), ${rowsLeftByBatches(record)})
      from ${table.name} where ${table.isCurrentAndNotDeleted}`;
    const [[rows = 0, versions = 0] = []] = await readJson(database, counts, z.array(z.number()), options);
    const latest = await readLastBatches(database, record, CHARTED_WRITES);
    return { open, rows, versions, latest, writes: await readWrites(request, record) };
  },
  render({ open, rows, versions, latest, writes }, request) {
    const { record, table, path } = open;
    const { link, timezone } = request;
    return {
      ...snapshotHeading(request, open, 'overview'),
      body: [
        searchForm(request, open),
        tiles([
          {
            label: 'Current rows',
            value: grouped(rows),
            detail: `one for each ${keyNames(record.last).join(', ')}`,
            href: link(`${path}/rows`),
          },
          { label: 'Versions', value: grouped(versions), detail: 'current and past' },
          {
            label: 'Times recorded',
            value: grouped(writes.total),
            detail: html`the last on ${time(record.last.clock, timezone)}`,
          },
        ]),
        section('When changes were recorded', [
          note('A new row starts a version, a deleted row ends one, and a changed row does both.'),
          writesChart(latest, timezone),
          writesTable(request, writes),
        ]),
        keyParts(table).length > 0 &&
          section('Columns that change most', slowPart(request, 'Count the changes of each column', `${path}/columns`)),
      ],
    };
  },
});
