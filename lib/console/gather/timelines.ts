import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { sql } from '../../database/sql.js';
import { readJson } from '../../ledger/json-queries.js';
import { LIMITS } from '../limits.js';
import type { SnapshotQueryParts } from './snapshot-query-parts.js';

const cell = z.string().nullable();

const eventSchema = z.object({
  starts: cell,
  ends: cell,
  /** `returned`: the key had been deleted. */
  kind: z.enum(['first', 'changed', 'returned', 'deleted']),
  /** Whether the key then left the source, with no version to mark it. */
  vanished: z.boolean(),
  /** The first few columns that changed, by position. Of a first version, the first few of all. */
  changes: z.array(z.object({ at: z.number(), from: cell, to: cell })),
  changeCount: z.number(),
});

const timelineSchema = z.object({ key: z.array(cell), versionCount: z.number(), events: z.array(eventSchema) });

export type KeyEvent = z.infer<typeof eventSchema>;

/** The last versions of one key, oldest first. */
export type Timeline = z.infer<typeof timelineSchema>;

/** Of the keys that changed most often of late, and then of the newest ones. It takes one pass over the table. */
export function readTimelines(database: Database, { versions, options }: SnapshotQueryParts): Promise<Timeline[]> {
  // One character more than is shown, so that the page can tell that it cuts the value.
  const length = LIMITS.characters + 1;
  const query = sql`
    with recent as (
      (select key, 1 as weight from ${versions} as versions where closed_by is not null order by closed_by desc limit ${LIMITS.sampledChanges})
      union all
      (select key, 0 from ${versions} as versions where opened_by is not null order by opened_by desc limit ${LIMITS.timelines})
    ),
    chosen as materialized (
      select key from recent group by key order by sum(weight) desc, length(key::text), key limit ${LIMITS.timelines}
    ),
    linked as (
      select *, count(*) over (partition by key) as version_count, row_number() over by_key as place,
        lag(cells) over by_key as old_cells, lag(compared) over by_key as old_compared,
        lag(deleted) over by_key or lag(ends) over by_key < starts as was_gone,
        ends is not null and not deleted and lead(starts) over by_key is distinct from ends as vanished
      from ${versions} as versions
      where key in (select key from chosen)
      window by_key as (partition by key order by starts, ends, opened_by)
    ),
    events as (
      select *, array(
        select at from generate_subscripts(cells, 1) as at
        where not deleted and ((place = 1 and compared[at] is not null) or compared[at] <> old_compared[at])
        order by at
      ) as changed
      from linked
      where place > version_count - ${LIMITS.timelineVersions}
    )
    select jsonb_build_object('key', key, 'versionCount', version_count, 'events', jsonb_agg(jsonb_build_object(
      'starts', starts::text, 'ends', ends::text, 'vanished', vanished, 'changeCount', cardinality(changed),
      'kind', case when deleted then 'deleted' when place = 1 then 'first' when was_gone then 'returned' else 'changed' end,
      'changes', array(
        select jsonb_build_object('at', at - 1, 'from', left(old_cells[at], ${length}), 'to', left(cells[at], ${length}))
        from unnest(changed[:${LIMITS.columns}]) as at
      )
    ) order by place))
    from events
    group by key, version_count
    order by version_count desc, length(key::text), key`;
  return readJson(database, query, timelineSchema, options);
}
