import { z } from 'zod';
import { describeRelation } from '../../../database/sql.js';
import { snapshotPath } from '../../../history/console-paths.js';
import { countSnapshotRows } from '../../../ledger/snapshots.js';
import { grouped, time } from '../../frame/format.js';
import { html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page } from '../../frame/page.js';
import { emptyState } from '../../frame/parts.js';
import { listTable } from '../../frame/table.js';
import { keyNames } from './keys.js';
import { listSnapshots, retiredBadge } from './open-snapshot.js';

/** It reads only the ledger, so a table that is large or closed to this login does not hold it up. */
export const snapshotsPage: Page = definePage({
  route: '/snapshots',
  query: z.object({}),
  async load(request) {
    const { session } = request;
    const counts = await countSnapshotRows(session.database, session.scope.id);
    const all = (await listSnapshots(session)).map((record) => ({ ...record, versions: counts.get(record.id) ?? 0 }));
    return listOf(request, all, {
      sorts: { name: ({ name }) => name, versions: ({ versions }) => versions, changed: ({ last }) => last.clock },
      searched: ({ name, relation }) => `${name} ${describeRelation(relation)}`,
    });
  },
  render: (snapshots, request) => ({
    title: 'Snapshots',
    subtitle: 'A snapshot keeps every change to a table. Open one to see the history of a row, or the table as it was.',
    body: listTable(request, snapshots, {
      name: 'Snapshots',
      stacks: true,
      empty: emptyState('No snapshot has been recorded'),
      columns: [
        {
          heading: 'Snapshot',
          sort: 'name',
          cell: (record) =>
            html`<a href="${request.link(snapshotPath(record.name))}">${record.name}</a> ${retiredBadge(record)}`,
        },
        { heading: 'Rows are identified by', cell: ({ last }) => keyNames(last).join(', ') },
        { heading: 'Versions', sort: 'versions', isFigure: true, cell: ({ versions }) => grouped(versions) },
        { heading: 'Last recorded', sort: 'changed', cell: ({ last }) => time(last.clock, request.timezone) },
      ],
    }),
  }),
});
