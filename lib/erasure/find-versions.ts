import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { isDataException } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { ident, join, quoteIdent, raw, type Sql, sql } from '../database/sql.js';
import { findColumn } from '../engine/expressions.js';
import { AnnalsError, UsageError } from '../errors.js';
import { isDataColumn } from '../history/columns.js';
import { closedBy, HistoryTable, openedBy } from '../history/history-table.js';
import type { Session } from '../history/session.js';
import { BAG_KEY, isTracked } from '../history/tracked.js';
import type { TableRecord } from '../ledger/batches.js';
import { type DescribedColumn, describeRelationNow } from '../ledger/describe.js';
import { batchesThatErased, type ErasureRecord, erasureSalt, keyHash } from '../ledger/erasures.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { joinable, keyName } from '../snapshots/keys.js';
import { columnTerm, earlierTerm, type Term } from '../snapshots/terms.js';

export interface VersionsToErase extends ErasureRecord {
  /** How many of the given keys have versions. The others were erased before. */
  readonly keys: number;
  /** The first batch that knew of any of them. */
  readonly since: number;
}

const versionsSchema = z.array(z.tuple([z.string(), z.string(), z.string().nullable()]));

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
  const earlierSalt = await erasureSalt(database, table.id);
  const salt = earlierSalt ?? randomBytes(16).toString('hex');
  const options = { settings: sessionSettings(project.manifest.timezone), readOnly: true };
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
  for (const given of wanted) {
    const versions = versionsSchema.parse(await rowsOf(versionsOf(table, { key, sought }, given, salt)));
    found.push(...versions);
    if (versions.length > 0) continue;
    const typed = sought.map(({ type }, index) =>
      isNull(sought, given[index]) ? sql`null` : sql`${given[index] ?? ''}::${raw(type)}`,
    );
    const wasErased = batchesThatErased(table.id, keyHash(sql`${salt}`, typed));
    if (match !== undefined || (await rowsOf(wasErased)).length === 0) unknown.push(given.join(', '));
  }
  // Only keys are remembered, so values of which none is left may be those of an erasure that is being finished.
  const mayBeRepeat = match !== undefined && found.length === 0 && earlierSalt !== undefined;
  if (unknown.length > 0 && !mayBeRepeat) {
    throw new AnnalsError(
      'unknown_key',
      `${table.name} has no version whose ${keyName(sought)} is ${unknown[0]}. Nothing was changed.`,
    );
  }
  return {
    salt,
    key_hashes: [...new Set(found.map(([hash]) => hash))].sort(),
    id_hashes: [...new Set(found.map(([, hash]) => hash))].sort(),
    keys: new Set(found.map(([hash]) => hash)).size,
    since: found.reduce((first, [, , batch]) => Math.min(first, Number(batch ?? first)), table.last.number + 1),
  };
}

/** The hash of the key, the hash of the id and the first batch of each version, superseded ones too. */
function versionsOf(
  table: TableRecord,
  { key, sought }: Record<'key' | 'sought', readonly Term[]>,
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
  return sql`
    select ${keyHash(sql`${salt}`, parts)}, annals.salted(${salt}, ${id}::text), min(${openedBy})
    from ${known}
    where ${sought === key ? isMatch : sql`(${keyParts}) in (select ${keyParts} from ${known} where ${isMatch})`} and ${id} is not null
    group by 1, 2`;
}

function matchedTerm({ name, last }: TableRecord, match: string, described: readonly DescribedColumn[]): Term {
  if (!isTracked(last)) throw new UsageError('bad_usage', `--match is for tracked inputs. Give the keys of ${name}.`);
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
