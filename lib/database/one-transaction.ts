import type pg from 'pg';
import type { Cell, Row } from './database.js';

export interface BoundStatement {
  readonly text: string;
  readonly values?: Cell[];
}

/**
 * Sends `opening`, a statement and `commit` at once, so that a transaction with its own isolation and settings costs
 * one round trip, and commits without the client. After a failure it is still to be rolled back.
 */
export function sendAsOneTransaction(
  client: pg.ClientBase,
  opening: readonly string[],
  statement: BoundStatement,
): Promise<Row[]> {
  const all: BoundStatement[] = [...opening.map((text) => ({ text })), statement, { text: 'commit' }];
  return new Promise((resolve, reject) => {
    const rows: Row[] = [];
    client.query({
      submit(connection: pg.Connection) {
        connection.stream.cork();
        for (const { text, values = [] } of all) {
          connection.parse({ name: '', text, types: [] }, true);
          connection.bind({ values }, true);
          connection.execute({}, true);
        }
        connection.sync();
        connection.stream.uncork();
      },
      handleDataRow: ({ fields }: { fields: Row }) => rows.push(fields),
      handleCommandComplete() {},
      handleEmptyQuery() {},
      handleError: reject,
      handleReadyForQuery: () => resolve(rows),
    });
  });
}
