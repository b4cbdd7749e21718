import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { isDataException } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { anyOf, ident, join, quoteIdent, raw, type Sql, sql } from '../database/sql.js';
import { hasErasedKey } from '../engine/erased-keys.js';
import { findColumn, isColumnName } from '../engine/expressions.js';
import { AnnalsError, UsageError } from '../errors.js';
import { isDataColumn } from '../history/columns.js';
import { closedBy, HistoryTable, openedBy } from '../history/history-table.js';
import type { Session } from '../history/session.js';
import { BAG_KEY } from '../history/tracked.js';
import { type History, loadHistory, type TableRecord } from '../ledger/batches.js';
import { type DescribedColumn, describeRelationNow } from '../ledger/describe.js';
import { type ErasedKeys, isAmongErased, keyHash, keyJson, readErasedKeys } from '../ledger/erased-keys.js';
import { type ErasureRecord, erasureSalt } from '../ledger/erasures.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { joinable, keyName } from '../snapshots/keys.js';
import { columnTerm, earlierTerm, type Term } from '../snapshots/terms.js';

export interface VersionsToErase extends ErasureRecord {
  /** How many of the given keys have versions. The others were erased before. */
  readonly keys: number;
  /** The first batch that knew of any of them. */
  readonly since: number;
}

const versionsSchema = z.array(z.tuple([z.string().nullable(), z.string(), z.string().nullable()]));
const hashesSchema = z.array(z.tuple([z.string()]));

/** `wanted` are keys, each as its parts in order, or else values of the column `match`. */
export async function findVersions(
  { database, project }: Session,
  table: TableRecord,
  wanted: readonly (readonly string[])[],
  match?: string,
): Promise<VersionsToErase> {
  const { columns } = table.last;
  const described = (await describeRelationNow(database, table.relation)).columns;
  const key = table.last.key.flatMap((text) => earlierTerm(text, columns, columns, described) ?? []);
  const earlierKeys = earlierKeysOf(await loadHistory(database, table), described);
  const sought = match === undefined ? key : [matchedTerm(table, match, described)];
  if (match === undefined && table.last.key.includes(quoteIdent(BAG_KEY))) {
    throw new UsageError('bad_key', `${table.name} has no key. Name the column that has these values, with --match.`);
  }
  if (wanted.some((given) => given.length !== sought.length)) {
    throw new UsageError(
      'bad_key',
      `The key of ${table.name} has ${key.length} parts (${keyName(key)}). Give all of them, in that order.`,
    );
  }
  const { timezone } = project.manifest;
  const salt = (await erasureSalt(database, table.id)) ?? randomBytes(16).toString('hex');
  const options = { settings: sessionSettings(timezone), readOnly: true };
  const rowsOf = async (query: Sql): Promise<unknown[]> => {
    try {
      return [...(await database.execute([await secretsOf(project).revealStored(query.text)], options)).rows];
    } catch (error) {
      if (!isDataException(error)) throw error;
      throw new UsageError(
        'bad_key',
        `That is no value of the ${match ? 'column' : 'key'} ${keyName(sought)}: ${error.message}`,
      );
    }
  };

  const found: z.infer<typeof versionsSchema> = [];
  const unknown: string[] = [];
  const valueHashes: string[] = [];
  const erasures = await readErasedKeys(database, table.scopeId, table.node, table.id);
  for (const given of wanted) {
    const versions = versionsSchema.parse(await rowsOf(versionsOf(table, { key, sought, earlierKeys }, given, salt)));
    found.push(...versions);
    const typed = sought.map(({ type }, index) =>
      isNull(sought, given[index]) ? sql`null::${raw(type)}` : sql`${given[index] ?? ''}::${raw(type)}`,
    );
    if (versions.length === 0 && (await rowsOf(erasedBefore(erasures, sought, typed, timezone))).length === 0) {
      unknown.push(given.join(', '));
    }
    if (match === undefined) continue;
    const hashes = hashesSchema.parse(await rowsOf(hashesOfValue(table, sought, given, salt)));
    valueHashes.push(...hashes.flat());
  }
  if (unknown.length > 0) {
    throw new AnnalsError(
      'unknown_key',
      `${table.name} has no version whose ${keyName(sought)} is ${unknown[0]}. Nothing was changed.`,
    );
  }
  const keyHashes = [...new Set(found.flatMap(([hash]) => hash ?? []))].sort();
  return {
    salt,
    timezone,
    value_hashes:
      match === undefined ? undefined : { [JSON.stringify(sought.map(({ text }) => text))]: valueHashes.sort() },
    key_hashes: keyHashes,
    id_hashes: [...new Set(found.map(([, hash]) => hash))].sort(),
    keys: keyHashes.length,
    since: found.reduce((first, [, , batch]) => Math.min(first, Number(batch ?? first)), table.last.number + 1),
  };
}

/** A key that the table had up to a batch. */
interface EarlierKey {
  readonly key: readonly Term[];
  readonly until: number;
}

/** Newest first. */
function earlierKeysOf({ changes, last }: History, described: readonly DescribedColumn[]): EarlierKey[] {
  const keys = changes.flatMap((batch, index) => {
    const next = changes[index + 1];
    if (!next || next.key.join() === batch.key.join()) return [];
    const key = batch.key.flatMap((text) => earlierTerm(text, batch.columns, last.columns, described) ?? []);
    return key.length === batch.key.length ? { key, until: next.number - 1 } : [];
  });
  return keys.reverse();
}

/**
 * The hash of the key, the hash of the id and the first batch of each version, superseded ones too. A version that is
 * the person's only by an earlier key has no hash of a key.
 */
function versionsOf(
  table: TableRecord,
  { key, sought, earlierKeys }: Record<'key' | 'sought', readonly Term[]> & { earlierKeys: readonly EarlierKey[] },
  given: readonly string[],
  salt: string,
): Sql {
  const history = HistoryTable.of(table);
  const id = history.scdId;
  // Our own two names, because the snapshot may have a column called opened_by.
  const names = [...table.last.columns.map(({ name }) => ident(name)), openedBy, closedBy];
  const matches = sought.map(({ comparable }, index) =>
    isNull(sought, given[index]) ? sql`${comparable} is null` : sql`${comparable} = ${given[index] ?? ''}`,
  );
  const parts = key.map(({ comparable }) => comparable);
  const known = sql`(${history.withSupersededRows()}) as known (${join(names)})`;
  const isMatch = join(matches, ' and ');
  const keyParts = join(joinable(parts));
  const hasKey = sought === key ? isMatch : sql`(${keyParts}) in (select ${keyParts} from ${known} where ${isMatch})`;
  const ids = earlierKeys.reduce((later, { key: earlier, until }) => {
    const earlierParts = join(joinable(earlier.map(({ comparable }) => comparable)));
    const then = sql`${known} where ${openedBy} <= ${until}`;
    return sql`
      with annals_later as (${later})
      table annals_later
      union
      select ${id} from ${then} and (${earlierParts}) in (select ${earlierParts} from ${then} and ${id} in (table annals_later))`;
  }, sql`select ${id} from ${known} where ${hasKey}`);
  return sql`
    select case when ${hasKey} then ${keyHash(sql`${salt}`, parts)} end, annals.salted(${salt}, ${id}::text), min(${openedBy})
    from ${known}
    where ${earlierKeys.length > 0 ? sql`${id} in (${ids})` : hasKey} and ${id} is not null
    group by 1, 2`;
}

/** A query of the hash of a matched value, in each spelling that the table has of it. */
function hashesOfValue(
  table: TableRecord,
  sought: readonly Term[],
  [value = '']: readonly string[],
  salt: string,
): Sql {
  const parts = sought.map(({ comparable }) => comparable);
  return sql`
    select distinct ${keyHash(sql`${salt}`, parts)}
    from (${HistoryTable.of(table).withSupersededRows({ columns: sought.flatMap(({ columns }) => columns) })}) as known
    where ${join(parts)} = ${value}`;
}

/** A query that has a row if these values of the terms were erased. */
function erasedBefore(
  erasures: readonly ErasedKeys[],
  terms: readonly Term[],
  values: readonly Sql[],
  timezone: string,
): Sql {
  const columns = terms.flatMap((term, index) =>
    isColumnName(term.text) ? term.columns.map((column) => ({ ...column, value: values[index] ?? sql`null` })) : [],
  );
  // The columns of an expression cannot be had back from its value.
  const texts = terms.map(({ text }) => text).join();
  const ofSameKey = erasures.filter(({ key }) => key.join() === texts);
  const conditions = ofSameKey.map((erased) => isAmongErased(erased, keyJson(values)));
  return sql`select true where ${anyOf([hasErasedKey(erasures, { columns, timezone }), ...conditions])}`;
}

function matchedTerm({ name, last }: TableRecord, match: string, described: readonly DescribedColumn[]): Term {
  const columns = last.columns.filter(isDataColumn).filter((column) => column.name !== BAG_KEY);
  const column = findColumn(match, columns);
  if (column) return columnTerm(column, described);
  const names = columns.map((one) => one.name);
  throw new UsageError('unknown_column', `${name} has no column ${match}. It has: ${names.join(', ')}.`);
}

/** As in `annals history`, the word stands for NULL, which only a part of a longer key can be. */
function isNull(key: readonly Term[], value: string | undefined): boolean {
  return key.length > 1 && value === 'null';
}
