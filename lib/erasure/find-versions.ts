import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { isDataException } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { ident, join, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError, UsageError } from '../errors.js';
import { closedBy, HistoryTable, openedBy } from '../history/history-table.js';
import type { Session } from '../history/session.js';
import type { TableRecord } from '../ledger/batches.js';
import { describeRelationNow } from '../ledger/describe.js';
import { batchesThatErased, type ErasureRecord, erasureSalt } from '../ledger/erasures.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { keyName } from '../snapshots/keys.js';
import { keyHash } from '../snapshots/source/erased-keys.js';
import { earlierTerm, type Term } from '../snapshots/terms.js';

export interface VersionsToErase extends ErasureRecord {
  /** How many of the given keys have versions. The others were erased before. */
  readonly keys: number;
  /** The first batch that knew of any of them. */
  readonly since: number;
}

const versionsSchema = z.array(z.tuple([z.string(), z.string(), z.string().nullable()]));

/** `wanted` are keys, each as its parts in order. */
export async function findVersions(
  { database, project }: Session,
  table: TableRecord,
  wanted: readonly (readonly string[])[],
): Promise<VersionsToErase> {
  const { columns } = table.last;
  const described = (await describeRelationNow(database, table.relation)).columns;
  const key = table.last.key.flatMap((text) => earlierTerm(text, columns, columns, described) ?? []);
  if (wanted.some((given) => given.length !== key.length)) {
    throw new UsageError(
      'bad_key',
      `The key of ${table.name} has ${key.length} parts (${keyName(key)}). Give all of them, in that order.`,
    );
  }
  const salt = (await erasureSalt(database, table.id)) ?? randomBytes(16).toString('hex');
  const options = { settings: sessionSettings(project.manifest.timezone), readOnly: true };
  const rowsOf = async (query: Sql): Promise<unknown[]> => {
    try {
      return [...(await database.execute([await secretsOf(project).revealStored(query.text)], options)).rows];
    } catch (error) {
      if (!isDataException(error)) throw error;
      throw new UsageError('bad_key', `That is no value of the key ${keyName(key)}: ${error.message}`);
    }
  };

  const found: z.infer<typeof versionsSchema> = [];
  let keys = 0;
  for (const given of wanted) {
    const versions = versionsSchema.parse(await rowsOf(versionsOf(table, key, given, salt)));
    found.push(...versions);
    if (versions.length > 0) keys++;
    const typed = key.map(({ type }, index) =>
      isNull(key, given[index]) ? sql`null` : sql`${given[index] ?? ''}::${raw(type)}`,
    );
    const wasErased = batchesThatErased(table.id, keyHash(sql`${salt}`, typed));
    if (versions.length === 0 && (await rowsOf(wasErased)).length === 0) {
      throw new AnnalsError(
        'unknown_key',
        `${table.name} has no version whose ${keyName(key)} is ${given.join(', ')}. Nothing was changed.`,
      );
    }
  }
  return {
    salt,
    key_hashes: [...new Set(found.map(([hash]) => hash))].sort(),
    id_hashes: [...new Set(found.map(([, hash]) => hash))].sort(),
    keys,
    since: found.reduce((first, [, , batch]) => Math.min(first, Number(batch ?? first)), table.last.number + 1),
  };
}

/** The hash of the key, the hash of the id and the first batch of each version, superseded ones too. */
function versionsOf(table: TableRecord, key: readonly Term[], given: readonly string[], salt: string): Sql {
  const history = HistoryTable.of(table);
  const id = history.scdId;
  // Our own two names, because the snapshot may have a column called opened_by.
  const names = [...table.last.columns.map(({ name }) => ident(name)), openedBy, closedBy];
  const matches = key.map(({ comparable }, index) =>
    isNull(key, given[index]) ? sql`${comparable} is null` : sql`${comparable} = ${given[index] ?? ''}`,
  );
  const parts = key.map(({ comparable }) => comparable);
  return sql`
    select ${keyHash(sql`${salt}`, parts)}, annals.salted(${salt}, ${id}::text), min(${openedBy})
    from (${history.withSupersededRows()}) as known (${join(names)})
    where ${join(matches, ' and ')} and ${id} is not null
    group by 1, 2`;
}

/** As in `annals history`, the word stands for NULL, which only a part of a longer key can be. */
function isNull(key: readonly Term[], value: string | undefined): boolean {
  return key.length > 1 && value === 'null';
}
