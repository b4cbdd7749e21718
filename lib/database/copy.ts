import { type Duplex, Readable } from 'node:stream';
import type pg from 'pg';
import type { CopyBatch } from './database.js';

// COPY through the hooks that pg gives a query. The bytes are passed on and never decoded.

const BATCH_BYTES = 1 << 20;

/** What a binary COPY starts with. Each batch is a COPY of its own, which needs no trailer. */
const BINARY_HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');

/**
 * Built-in types whose binary form means the same on every server. That of others may hold OIDs, or not exist; and
 * PostgreSQL before 17 would read an infinite interval as a very long one.
 */
const PORTABLE =
  /^(smallint|integer|bigint|real|double precision|numeric|boolean|text|character( varying)?|bytea|uuid|jsonb?|date|time|timestamp)(\([-\d,]+\))?( with(out)? time zone)?(\[\])?$/;

/** What pg's connection can do, and its types leave out. */
interface CopyingConnection {
  sendCopyFromChunk(chunk: Uint8Array): void;
  endCopyFrom(): void;
}

/**
 * Binary is twice as fast, and is used if all the `types` allow it. The server waits for a slow reader, and one that
 * stops early ends the connection.
 */
export async function* copyOut(
  client: pg.ClientBase,
  query: string,
  types: readonly string[],
): AsyncGenerator<CopyBatch> {
  const format = types.every((type) => PORTABLE.test(type)) ? 'binary' : 'text';
  let socket: Duplex | undefined;
  let isOver = false;
  let batch = Buffer.allocUnsafe(BATCH_BYTES);
  let size = 0;
  const batches = new Readable({ objectMode: true, highWaterMark: 2, read: () => socket?.resume() });
  const flush = (): void => {
    if (!batches.push({ format, bytes: batch.subarray(0, size) })) socket?.pause();
    batch = Buffer.allocUnsafe(BATCH_BYTES);
    size = format === 'binary' ? BINARY_HEADER.copy(batch) : 0;
  };
  const end = (): void => {
    isOver = true;
    socket?.resume();
  };
  client.query({
    submit(connection: pg.Connection) {
      socket = connection.stream;
      connection.query(`copy (${query}) to stdout (format ${format})`);
    },
    handleCopyData({ chunk }: { chunk: Buffer }) {
      // A message is one row, in a buffer that pg uses again.
      if (size + chunk.length > batch.length) batch = Buffer.concat([batch], size + chunk.length);
      batch.set(chunk, size);
      size += chunk.length;
      if (size >= BATCH_BYTES) flush();
    },
    handleCommandComplete: flush,
    handleError(error: Error) {
      end();
      batches.destroy(error);
    },
    handleReadyForQuery() {
      end();
      batches.push(null);
    },
  });
  try {
    yield* batches;
  } finally {
    if (!isOver) socket?.destroy();
  }
}

/** Adds one batch of `copyOut` to a table, and gives the number of its rows. */
export function copyIn(client: pg.ClientBase, table: string, { format, bytes }: CopyBatch): Promise<number> {
  return new Promise((resolve, reject) => {
    let count = 0;
    client.query({
      submit: (connection: pg.Connection) => connection.query(`copy ${table} from stdin (format ${format})`),
      handleCopyInResponse(connection: CopyingConnection) {
        connection.sendCopyFromChunk(bytes);
        connection.endCopyFrom();
      },
      handleCommandComplete({ text }: { text: string }) {
        count = Number(text.slice('COPY '.length));
      },
      handleError: reject,
      handleReadyForQuery: () => resolve(count),
    });
  });
}
