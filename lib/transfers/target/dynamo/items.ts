import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import Big from 'big.js';
import type { TableColumn } from '../../../contracts/checks/columns.js';
import type { Row } from '../../../database/database.js';
import { ident, type Sql, sql } from '../../../database/sql.js';
import { AnnalsError } from '../../../errors.js';

export type Item = Record<string, AttributeValue>;

/** How a column becomes an attribute. */
export interface Attribute {
  readonly name: string;
  readonly type: 'S' | 'N' | 'B' | 'BOOL';
  /** Its text, from the column. */
  readonly cell: Sql;
  /** Given if it is a key of the table or of an index. */
  readonly mostKeyBytes: number | undefined;
}

const MOST_DIGITS = 38;
const EXPONENTS = { least: -130, most: 125 };
const MOST_ITEM_BYTES = 400 * 1024;

export function attributeOf({ name, base }: TableColumn, mostKeyBytes: number | undefined): Attribute {
  const column = ident(name);
  const as = (type: Attribute['type'], cell: Sql): Attribute => ({ name, type, cell, mostKeyBytes });
  if (base === 'boolean') return as('BOOL', sql`${column}::text`);
  if (base === 'bytea') return as('B', sql`encode(${column}, 'hex')`);
  if (/^(smallint|integer|bigint|real|double precision|numeric(\(.*\))?)$/.test(base)) {
    // Without an exponent or trailing zeros, which is also how a key is compared.
    return as('N', sql`trim_scale(${column}::text::numeric)::text`);
  }
  // JSON spells a time as ISO 8601 does, and an array as any reader can parse it.
  return as('S', /^timestamp|\[\]$/.test(base) ? sql`(to_json(${column}) #>> '{}')` : sql`${column}::text`);
}

/** A null is left out. */
export function itemOf(attributes: readonly Attribute[], row: Row): Item {
  return Object.fromEntries(
    attributes.flatMap(({ name, type }, index) => {
      const text = row[index] ?? null;
      return text === null ? [] : [[name, attributeValue(type, text)]];
    }),
  );
}

export function attributeValue(type: Attribute['type'], text: string): AttributeValue {
  if (type === 'BOOL') return { BOOL: text === 'true' };
  if (type === 'B') return { B: Buffer.from(text, 'hex') };
  return type === 'N' ? { N: text } : { S: text };
}

/** Refuses a row that DynamoDB would refuse. `key` names it in the message. */
export function validateRow(attributes: readonly Attribute[], row: Row, key: readonly string[]): void {
  const refuse = (fault: string): never => {
    const parts = key.map((part) => row[attributes.findIndex(({ name }) => name === part)]?.slice(0, 100));
    throw new AnnalsError('invalid_row', `In the row with (${key.join(', ')}) = (${parts.join(', ')}), ${fault}`);
  };
  let itemBytes = 0;
  for (const [index, { name, type, mostKeyBytes }] of attributes.entries()) {
    const text = row[index] ?? null;
    if (text === null) continue;
    if (type === 'N' && !isStorableNumber(text)) {
      refuse(
        `${name} is ${text.slice(0, 60)}. DynamoDB holds finite numbers of up to ${MOST_DIGITS} digits, from 1e-130 to ` +
          'below 1e126, and annals does not round. Round it, or cast it to text, in a model or in collect.',
      );
    }
    const bytes = sizeOf(type, text);
    if (mostKeyBytes !== undefined && (bytes === 0 || bytes > mostKeyBytes)) {
      refuse(`${name} has ${bytes} bytes. As a key in DynamoDB it needs 1 to ${mostKeyBytes}.`);
    }
    itemBytes += Buffer.byteLength(name) + bytes;
  }
  if (itemBytes > MOST_ITEM_BYTES)
    refuse(`the item has ${itemBytes} bytes. DynamoDB takes at most ${MOST_ITEM_BYTES}.`);
}

function isStorableNumber(text: string): boolean {
  if (/^(NaN|-?Infinity)$/.test(text)) return false;
  const { c: digits, e: exponent } = new Big(text);
  return digits.length <= MOST_DIGITS && exponent >= EXPONENTS.least && exponent <= EXPONENTS.most;
}

/** A number's size is documented only roughly, so the most that it can take is counted. */
function sizeOf(type: Attribute['type'], text: string): number {
  if (type === 'S') return Buffer.byteLength(text);
  if (type === 'B') return text.length / 2;
  return type === 'N' ? Math.min(21, 3 + Math.ceil(text.length / 2)) : 1;
}
