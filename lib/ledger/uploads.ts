import { createHash } from 'node:crypto';
import type { Database, Row } from '../database/database.js';
import { type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { expect, run, type Step } from './steps.js';

/** The request escapes a chunk's JSON once more, which can double it; the Data API takes 4 MiB. */
const CHUNK_BYTES = 1024 * 1024;
const LONGEST_ROW_BYTES = 1.5 * CHUNK_BYTES;
const BLOCK_ROWS = 100;

/** One row. PostgreSQL's default compression would take most of an upload's time, and not every build has lz4. */
const QUICK_COMPRESSION = sql`(
  select count(set_config(name, 'lz4', true))
  from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals)
) as compression`;

/** Rows that wait in the ledger for a plan to read them, so that loading and its entry commit together. */
export interface Upload {
  readonly hash: string;
  readonly chunks: number;
}

/** Sends the chunks that the database does not have yet. `anySize` is for rows that no seed or archive keeps as an upload. */
export async function uploadRows(database: Database, rows: readonly Row[], { anySize = false } = {}): Promise<Upload> {
  const longestRow = database.driver === 'data-api' ? LONGEST_ROW_BYTES : Number.POSITIVE_INFINITY;
  const chunks = [...chunksOf(rows, anySize ? Number.POSITIVE_INFINITY : longestRow)];
  const hash = chunks.reduce((hasher, chunk) => hasher.update(chunk), createHash('sha256')).digest('hex');
  const stored = await database.query(sql`select chunk::text from annals.uploads where hash = ${hash}`);
  const present = new Set(stored.map(([chunk]) => Number(chunk)));
  for (const [index, chunk] of chunks.entries()) {
    if (present.has(index)) continue;
    const insert = sql`
      insert into annals.uploads (hash, chunk, rows)
      select ${hash}, ${index}, ${chunk}::jsonb from ${QUICK_COMPRESSION}
      on conflict do nothing`;
    // A script goes to the Data API in pieces.
    if (Buffer.byteLength(chunk) > longestRow) await database.execute([insert.text], { settings: {} });
    else await database.query(insert);
  }
  return { hash, chunks: chunks.length };
}

/** A subquery with one column, `cells`: each row as a jsonb array of text, in the order sent. */
export function uploadedRows(hash: string): Sql {
  return sql`(
    select jsonb_array_elements(rows) as cells
    from (select rows from annals.uploads where hash = ${hash} order by chunk) as chunks
  )`;
}

/** Holds the upload against pruning, and asks for a new plan if it was pruned already. */
export function expectUpload({ hash, chunks }: Upload): Step {
  return expect(
    sql`(select count(*) from (select from annals.uploads where hash = ${hash} for share) as held) = ${chunks}`,
  );
}

export function keepUpload(hash: string): Step {
  return run(sql`insert into annals.kept_uploads (hash) values (${hash}) on conflict do nothing`);
}

/** Drops the upload that a node's new one replaces, and abandoned ones. A seed's latest stays, for a report to keep. */
export function pruneUploads(scopeId: string, node: string, { hash }: Upload): Step {
  return run(sql`
    delete from annals.uploads
    where hash <> ${hash}
      and (
        hash in (select upload from annals.last_entry(${scopeId}::uuid, ${node}))
        or uploaded_at < clock_timestamp() - interval '1 day'
      )
      and hash not in (select hash from annals.kept_uploads)
      and hash not in (
        select distinct on (scope_id, node) upload
        from annals.entries
        where status = 'success' and upload is not null and (scope_id, node) <> (${scopeId}::uuid, ${node})
        order by scope_id, node, position desc
      )`);
}

/** Drops an upload that no entry refers to. */
export function dropUnusedUpload({ hash }: Upload): Step {
  return run(sql`
    delete from annals.uploads
    where hash = ${hash} and not exists (select from annals.entries where upload = ${hash})`);
}

/** Drops all such uploads, as those of failed backfills. A node that was about to read one sends it again. */
export function dropAbandonedUploads(): Step {
  return run(sql`
    delete from annals.uploads
    where hash not in (select upload from annals.entries where upload is not null union all select hash from annals.kept_uploads)`);
}

/** A chunk ends before the first row that would overfill it. An upload's hash depends on that. */
function* chunksOf(rows: readonly Row[], longestRowBytes: number): Generator<string> {
  let pending: string[] = [];
  let bytes = 0;
  for (let start = 0; start < rows.length; start += BLOCK_ROWS) {
    const block = rows.slice(start, start + BLOCK_ROWS);
    // One call for many rows takes half the time, and most blocks fit whole.
    const whole = JSON.stringify(block).slice(1, -1);
    const wholeSize = Buffer.byteLength(whole) + 1;
    if (bytes + wholeSize <= CHUNK_BYTES) {
      pending.push(whole);
      bytes += wholeSize;
      continue;
    }
    for (const [index, row] of block.entries()) {
      const text = JSON.stringify(row);
      const size = Buffer.byteLength(text) + 1;
      if (size > longestRowBytes) {
        throw new AnnalsError(
          'row_too_large',
          `Row ${start + index + 1} has ${size} bytes, and the Data API takes at most ${longestRowBytes}. Load it with --db.`,
        );
      }
      if (bytes + size > CHUNK_BYTES && pending.length > 0) {
        yield `[${pending.join(',')}]`;
        pending = [];
        bytes = 0;
      }
      pending.push(text);
      bytes += size;
    }
  }
  if (pending.length > 0) yield `[${pending.join(',')}]`;
}
