import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { type Batch, readLastBatches, type TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import type { ReportSession } from '../../reports/report-table.js';
import type { Excerpt } from '../excerpt.js';
import { LIMITS } from '../limits.js';
import { type SnapshotQueryParts, snapshotQueryParts } from './snapshot-query-parts.js';
import { readTimelines, type Timeline } from './timelines.js';

export interface Snapshot extends Pick<SnapshotQueryParts, 'keyNames' | 'columnNames'> {
  readonly versionCount: number;
  readonly currentKeys: number;
  /** Newest first. */
  readonly batches: Excerpt<Batch>;
  readonly columnChanges: ColumnChanges;
  readonly timelines: readonly Timeline[];
}

const columnChangesSchema = z.object({
  /** How many of the newest closed versions were looked at, and how many of those another one followed. */
  sampled: z.number(),
  updates: z.number(),
  /** A column's position, and how many of the updates changed it. The most first. */
  columns: z.array(z.object({ at: z.number(), changes: z.number() })),
});

type ColumnChanges = z.infer<typeof columnChangesSchema>;

export async function readSnapshot({ database, project }: ReportSession, table: TableRecord): Promise<Snapshot> {
  const parts = await snapshotQueryParts(database, table, project.manifest.timezone);
  const counts = sql`
    select jsonb_build_array(count(*), count(*) filter (where ends is null and not deleted)) from ${parts.versions} as versions`;
  const [[versionCount = 0, currentKeys = 0] = []] = await readJson(
    database,
    counts,
    z.array(z.number()),
    parts.options,
  );
  return {
    keyNames: parts.keyNames,
    columnNames: parts.columnNames,
    versionCount,
    currentKeys,
    batches: { shown: await readLastBatches(database, table, LIMITS.batches), total: table.last.number },
    columnChanges: await readColumnChanges(database, parts),
    timelines: await readTimelines(database, parts),
  };
}

async function readColumnChanges(
  database: Database,
  { versions, options }: SnapshotQueryParts,
): Promise<ColumnChanges> {
  const query = sql`
    with closed as materialized (
      select key, id, ends, closed_by, compared from ${versions} as versions
      where closed_by is not null and not deleted
      order by closed_by desc
      limit ${LIMITS.sampledChanges}
    ),
    updates as materialized (
      select distinct on (closed.id) closed.compared as before, next.compared as after
      from closed
      join ${versions} as next on next.key = closed.key and next.starts = closed.ends and next.id <> closed.id
      where next.opened_by >= (select min(closed_by) from closed) and not next.deleted
      order by closed.id, next.ends
    )
    select jsonb_build_object(
      'sampled', (select count(*) from closed),
      'updates', (select count(*) from updates),
      'columns', array(
        select jsonb_build_object('at', at - 1, 'changes', count(*))
        from (select generate_subscripts(before, 1) as at, unnest(before) <> unnest(after) as differs from updates) as cells
        where differs
        group by at
        order by count(*) desc, at
      )
    )`;
  return columnChangesSchema.parse((await readJson(database, query, z.unknown(), options))[0]);
}
