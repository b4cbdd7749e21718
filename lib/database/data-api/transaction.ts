import { z } from 'zod';
import type { CallerStatement } from '../caller-statements.js';
import type { Cell, Row } from '../database.js';
import { type Sql, sql } from '../sql.js';
import type { Transaction } from '../transactions.js';
import { fillBlock, openBlock, PAGE_BYTES, performBlock, SELECT_PAGE } from './blocks.js';
import type { DataApiCalls } from './calls.js';
import { keepAlive } from './keep-alive.js';

/** As JSON a character takes up to six bytes, and a request holds 4 MiB. */
const UPLOAD_CHARACTERS = 600_000;

const fieldsSchema = z
  .array(
    z.tuple([z.string(), z.number(), z.number()]).transform(([name, typeId, modifier]) => ({ name, typeId, modifier })),
  )
  .nullable();

export async function beginTransaction(calls: DataApiCalls, keepAliveMs: number): Promise<Transaction> {
  const id = await calls.begin();
  let isOpen = true;
  let isReadOnly = false;
  const alive = keepAlive(() => calls.run(sql`select ''::text`, 'uncommitted', id), keepAliveMs);
  const run = (statement: Sql): Promise<Row[]> => alive.call(() => calls.run(statement, 'uncommitted', id));

  async function upload({ text }: CallerStatement): Promise<void> {
    for (let start = 0; start < text.length; ) {
      const wouldSplitPair = (text.codePointAt(start + UPLOAD_CHARACTERS - 1) ?? 0) > 0xffff;
      const piece = text.slice(start, start + UPLOAD_CHARACTERS + (wouldSplitPair ? 1 : 0));
      const soFar = start === 0 ? sql`${piece}` : sql`current_setting('annals.statement') || ${piece}`;
      await run(sql`select left(set_config('annals.statement', ${soFar}, true), 0)`);
      start += piece.length;
    }
  }

  async function download(): Promise<Buffer> {
    return Buffer.from((await run(SELECT_PAGE)).map(([piece]) => piece).join(''), 'base64');
  }

  async function* pages(width: number): AsyncGenerator<Row[]> {
    let unfinished: Buffer[] = [];
    for (let isLast = false; !isLast; ) {
      await run(fillBlock(isReadOnly));
      const page = await download();
      isLast = page.length < PAGE_BYTES;
      const end = page.lastIndexOf(0);
      if (end >= 0) {
        const records = Buffer.concat([...unfinished, page.subarray(0, end)])
          .toString()
          .split('\0');
        unfinished = [];
        yield records.map((record) => parseRecord(record, width));
      }
      unfinished.push(page.subarray(end + 1));
    }
  }

  const transaction: Transaction = {
    run,
    forbidWrites(forbidden = true) {
      isReadOnly = forbidden;
    },
    async perform(statement) {
      await upload(statement);
      await run(performBlock(isReadOnly));
    },
    async open(statement) {
      await upload(statement);
      await run(openBlock(isReadOnly));
      const fields = fieldsSchema.parse(JSON.parse((await download()).toString()));
      return {
        fields: fields ?? [],
        async *pages() {
          if (fields) yield* pages(fields.length);
        },
      };
    },
    async commit() {
      await alive.stop();
      await calls.commit(id);
      isOpen = false;
    },
    async end() {
      await alive.stop();
      // A failed statement has ended the transaction already, and one that is out of reach expires.
      if (isOpen) await calls.rollback(id).catch(() => {});
    },
  };
  try {
    await run(sql`set transaction isolation level read committed`);
    return transaction;
  } catch (error) {
    await transaction.end();
    throw error;
  }
}

/** Reads a record as PostgreSQL prints it: `(1,,"a ""b""")`, where nothing at all is null. */
function parseRecord(record: string, width: number): Row {
  const cells: Cell[] = [];
  for (let start = 1; cells.length < width; ) {
    let end: number;
    if (record[start] === '"') {
      end = record.indexOf('"', start + 1) + 1;
      while (record[end] === '"') end = record.indexOf('"', end + 1) + 1;
      cells.push(record.slice(start + 1, end - 1).replace(/(["\\])\1/g, '$1'));
    } else {
      end = cells.length === width - 1 ? record.length - 1 : record.indexOf(',', start);
      cells.push(end === start ? null : record.slice(start, end));
    }
    start = end + 1;
  }
  return cells;
}
