import { join, json, qualified, type Sql, sql } from '../../../database/sql.js';
import { sha256 } from '../../../files/text/hash.js';
import type { ActiveTransfer, Stage } from '../../active-transfer.js';
import { stageLost } from '../../source/stage.js';
import { type Attribute, attributeValue, type Item } from './items.js';
import type { DynamoTableCalls } from './table.js';

/** What a DynamoDB table held before the first write. It is kept in the database, so that nothing grows in memory. */
interface ExistingItems {
  /** A query of how many items are stale, as `gone`, and how many there are, as `live`. */
  readonly counts: Sql;
  /** True for a staged row that the table lacks, or holds otherwise. */
  readonly isChanged: Sql;
  /** The keys of the items that the source lacks, a page at a time. */
  staleKeys(): AsyncGenerator<Item[]>;
}

const ABSENT = '-';

export async function scanExistingItems(
  transfer: ActiveTransfer,
  stage: Stage,
  table: DynamoTableCalls,
  attributes: readonly Attribute[],
  key: readonly Attribute[],
): Promise<ExistingItems> {
  const { database } = transfer.context;
  // Logged, unlike the rows: were a crash to empty it, stale items would stay unnoticed.
  const found = qualified(transfer.lease.table('items'));
  await database.execute([sql`create table ${found} (annals_key jsonb, annals_digest text)`.text], transfer);
  let count = 0;
  for await (const items of table.scan()) {
    const listed = items.map((item) => [key.map((part) => textOfItem(item, part)), digestOf(item, attributes)]);
    await database.query(
      sql`insert into ${found} select value->0, value->>1 from jsonb_array_elements(${json(listed)})`,
    );
    count += items.length;
  }
  await database.execute([sql`analyze ${found}`.text], transfer);

  const content = sql`concat_ws(' ', ${join(attributes.map(textOfRow))})`;
  const digest = sql`encode(sha256(convert_to(${content}, 'UTF8')), 'hex')`;
  const isSameKey = key.map((part, index) => {
    const text = sql`annals_key->>${index}`;
    return sql`${textOfRow(part)} = ${part.type === 'N' ? sql`trim_scale((${text})::numeric)::text` : text}`;
  });

  const stale = sql`${found} where not exists (select from ${stage.table} where ${join(isSameKey, ' and ')})`;

  return {
    counts: sql`select count(*) as gone, ${count}::bigint as live from ${stale}`,
    isChanged: sql`not exists (select from ${found} where annals_digest = ${digest})`,
    async *staleKeys() {
      // One snapshot shows both, so a lost copy cannot make every item look stale.
      const isWhole = sql`(select count(*) from ${stage.table}) = ${stage.rowCount}`;
      const query = sql`
        select distinct (${isWhole})::text, ${join(key.map((_, index) => sql`annals_key->>${index}`))} from ${stale}`;
      for await (const { rows } of database.read(query.text, transfer)) {
        if (rows.some(([whole]) => whole !== 'true')) throw stageLost();
        yield rows.map(([, ...texts]) =>
          Object.fromEntries(key.map((part, index) => [part.name, valueOfText(part, texts[index] ?? '')])),
        );
      }
    },
  };
}

// A row and its item give the same texts. Strings go as hex, since an item may hold a NUL that PostgreSQL cannot.

function textOfRow({ type, cell }: Attribute): Sql {
  return sql`coalesce(${type === 'S' ? sql`encode(convert_to(${cell}, 'UTF8'), 'hex')` : cell}, ${ABSENT})`;
}

/** Nothing for a value of another type. */
function textOfItem(item: Item, { name, type }: Attribute): string | undefined {
  if (!Object.hasOwn(item, name)) return ABSENT;
  const value = item[name]?.[type];
  if (value === undefined) return undefined;
  return type === 'N' || typeof value === 'boolean' ? String(value) : Buffer.from(value).toString('hex');
}

function valueOfText({ type }: Attribute, text: string): Item[string] {
  return attributeValue(type, type === 'S' ? Buffer.from(text, 'hex').toString() : text);
}

/** Null for an item that no row could equal, such as one with an attribute of its own. */
function digestOf(item: Item, attributes: readonly Attribute[]): string | null {
  const texts = attributes.map((attribute) => textOfItem(item, attribute));
  const known = texts.filter((text) => text !== undefined && text !== ABSENT);
  return known.length === Object.keys(item).length ? sha256(texts.join(' ')) : null;
}
