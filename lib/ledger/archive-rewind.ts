/** Sets what the ledger knows of the archive back to an older copy of it. */
import type { z } from 'zod';
import type { Database } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { json, sql } from '../database/sql.js';
import { queuedRecordSchema } from './archive-records.js';
import { type Head, JOURNAL } from './archive-state.js';

const IDS_AT_ONCE = 1000;

export interface Rewound {
  /** The journal's head as the ledger has it. */
  readonly noted: Head;
  /** And as the copy has it. */
  readonly head: Head;
  /** The last entry of each table that the copy's journal names. */
  readonly pinned: ReadonlyMap<string, Head>;
}

/** Queues all of the journal's rows again. Does nothing if another process has moved the head meanwhile. */
export async function rewindArchiveState(
  database: Database,
  scopeId: string,
  { noted, head, pinned }: Rewound,
): Promise<void> {
  const id = sql`${scopeId}::uuid`;
  const heads = [
    { chain: JOURNAL, ...head, pinned: 0 },
    ...[...pinned].map(([chain, { number, hash }]) => ({ chain, number, hash, pinned: number })),
  ];
  const body = sql`
    begin
      lock annals.archive_queue in exclusive mode;
      if annals.archive_head(${id}, ${JOURNAL})->>'hash' is distinct from ${noted.hash} then
        return;
      end if;
      delete from annals.archive_queue where scope_id = ${id};
      delete from annals.archive_heads where scope_id = ${id};
      delete from annals.archive_slices where table_id in (select id from annals.tables where scope_id = ${id});
      perform annals.queue_journal(${id});
      insert into annals.archive_heads (scope_id, chain, number, hash, pinned)
      select ${id}, * from jsonb_to_recordset(${json(heads)}) as heads (chain text, number integer, hash text, pinned integer);
    end`;
  await database.execute([sql`do ${body.text}`.text], { settings: {} });
}

/** Make no other call to the database until it has ended. */
export async function* readQueue(
  database: Database,
  scopeId: string,
): AsyncGenerator<z.infer<typeof queuedRecordSchema>> {
  const queue = sql`
    select jsonb_build_object('id', id, 'source', source, 'content', annals.queued_content(source, content))
    from annals.archive_queue where scope_id = ${scopeId}::uuid`;
  for await (const { rows } of database.read(queue.text, { settings: CANONICAL_SETTINGS })) {
    for (const [text] of rows) yield queuedRecordSchema.parse(JSON.parse(text ?? 'null'));
  }
}

export async function dropQueued(database: Database, ids: readonly string[]): Promise<void> {
  for (let start = 0; start < ids.length; start += IDS_AT_ONCE) {
    await database.query(sql`
      delete from annals.archive_queue
      where id in (select value::uuid from jsonb_array_elements_text(${json(ids.slice(start, start + IDS_AT_ONCE))}))`);
  }
}
