import type pg from 'pg';
import type { Row } from './database.js';

const CELL_OVERHEAD = 8;

/** In characters, and a little for each cell. */
export function sizeOfRow(row: Row): number {
  let size = 0;
  for (const cell of row) size += CELL_OVERHEAD + (cell?.length ?? 0);
  return size;
}

/**
 * The rows of a statement, in pages that end soon after `pageSize`. Nobody knows a row's size before it arrives, so
 * the socket is not read while a full page waits for its reader.
 */
export async function* streamRows(client: pg.ClientBase, text: string, pageSize: number): AsyncGenerator<Row[]> {
  let rows: Row[] = [];
  let size = 0;
  let ending: { readonly error?: unknown } | undefined;
  let isWanted = true;
  let socket: pg.Connection['stream'] | undefined;
  let wake = (): void => {};
  const end = (how: NonNullable<typeof ending>): void => {
    ending = how;
    socket?.resume();
    wake();
  };
  client.query({
    submit(connection: pg.Connection) {
      socket = connection.stream;
      connection.query(text);
    },
    handleDataRow({ fields }: { fields: Row }) {
      if (!isWanted) return;
      rows.push(fields);
      size += sizeOfRow(fields);
      if (size < pageSize) return;
      socket?.pause();
      wake();
    },
    handleRowDescription() {},
    handleCommandComplete() {},
    handleError: (error: unknown) => end({ error }),
    handleReadyForQuery: () => end({}),
  });

  try {
    while (!ending || rows.length > 0) {
      if (!ending && size < pageSize) {
        await new Promise<void>((resolve) => {
          wake = resolve;
          socket?.resume();
        });
      }
      if (ending?.error) break;
      const page = rows;
      rows = [];
      size = 0;
      yield page;
    }
    if (ending?.error) throw ending.error;
  } finally {
    isWanted = false;
    socket?.resume();
  }
}
