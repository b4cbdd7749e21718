import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { erasureSteps } from '../archive/replace/erasure-steps.js';
import { isDataException } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { ident, join, json, qualified, raw, type Sql, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute } from '../engine/execute.js';
import { AnnalsError, UsageError } from '../errors.js';
import { columnWithRole } from '../history/history-table.js';
import type { Session } from '../history/session.js';
import { OPENED_BY, type TableRecord, thisBatch } from '../ledger/batches.js';
import { describeRelationNow } from '../ledger/describe.js';
import { recordBatch, refuseIf, run } from '../ledger/steps.js';
import { keyHash } from '../snapshots/source/erased-keys.js';
import { earlierTerm, keyName, type Term } from '../snapshots/terms.js';

/** Whom to erase, in hashes alone. */
export interface Subjects {
  readonly salt: string;
  readonly key_hashes: string[];
  readonly id_hashes: string[];
  /** How many of the given keys have versions. The others were erased before. */
  readonly keys: number;
  /** The first batch that knew of any of them. */
  readonly since: number;
}

const versionsSchema = z.array(z.tuple([z.string(), z.string(), z.string().nullable()]));

/** `wanted` are keys, each as its parts in order. */
export async function findSubjects(
  { database, project }: Session,
  table: TableRecord,
  wanted: readonly (readonly string[])[],
): Promise<Subjects> {
  const { columns } = table.last;
  const described = (await describeRelationNow(database, table.relation)).columns;
  const key = table.last.key.flatMap((text) => earlierTerm(text, columns, columns, described) ?? []);
  if (wanted.some((given) => given.length !== key.length)) {
    throw new UsageError(
      'bad_key',
      `The key of ${table.name} has ${key.length} parts (${keyName(key)}). Give all of them, in that order.`,
    );
  }
  const erasures = sql`annals.erasures where table_id = ${table.id}::uuid`;
  const salt =
    (await database.query(sql`select salt from ${erasures} limit 1`))[0]?.[0] ?? randomBytes(16).toString('hex');
  const options = { settings: sessionSettings(project.manifest.timezone), readOnly: true };
  const rowsOf = async (query: Sql): Promise<unknown[]> => {
    try {
      return [...(await database.execute([query.text], options)).rows];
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
    const wasErased = sql`select batch from ${erasures} and ${keyHash(sql`${salt}`, typed)} = any(key_hashes)`;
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

/** Removes the versions from the database, as a batch that says who did it and why. */
export function eraseSubjects(
  table: TableRecord,
  subjects: Subjects,
  { by, reason }: { readonly by: string; readonly reason: string },
  context: NodeContext,
): Promise<Ending> {
  const { salt, key_hashes, id_hashes, keys } = subjects;
  const { columns, key, marker, config, number } = table.last;
  const task = { id: `erase.${table.node}`, name: table.name, kind: 'erase', relation: table.relation };
  const asArray = (hashes: string[]): Sql => sql`array(select jsonb_array_elements_text(${json(hashes)}))`;
  const overtaken = `${table.name} was written meanwhile, and nothing was erased. Run the same command again.`;
  return execute(task, context, async () => ({
    writesHistory: true,
    steps: [
      refuseIf('overtaken', sql`select ${overtaken} where ${thisBatch(table)} <> ${number + 1}`),
      ...erasureSteps(context.scope.id, table, columns, subjects),
      run(sql`
        insert into annals.erasures (table_id, batch, salt, key_hashes, id_hashes)
        values (${table.id}::uuid, ${thisBatch(table)}, ${salt}, ${asArray(key_hashes)}, ${asArray(id_hashes)})`),
      recordBatch({
        table,
        kind: 'erase',
        shape: { columns, key, marker, config },
        operations: [{ op: 'erase', keys, by, reason }],
      }),
    ],
  }));
}

/** The hash of the key, the hash of the id and the first batch of each version, superseded ones too. */
function versionsOf(table: TableRecord, key: readonly Term[], given: readonly string[], salt: string): Sql {
  const { columns } = table.last;
  const id = ident(columnWithRole(table, columns, 'scd_id').name);
  const matches = key.map(({ comparable }, index) =>
    isNull(key, given[index]) ? sql`${comparable} is null` : sql`${comparable} = ${given[index] ?? ''}`,
  );
  const parts = key.map(({ comparable }) => comparable);
  return sql`
    select ${keyHash(sql`${salt}`, parts)}, annals.salted(${salt}, ${id}::text), min(${ident(OPENED_BY)})
    from (
      select ${join(columns.map(({ name }) => ident(name)))}, ${ident(OPENED_BY)} from ${qualified(table.relation)}
      union all
      select ${join(columns.map((column) => sql`(cells->>${String(column.id)})::${raw(column.type)}`))}, opened_by
      from annals.superseded
      where table_id = ${table.id}::uuid
    ) as known
    where ${join(matches, ' and ')} and ${id} is not null
    group by 1, 2`;
}

/** As in `annals history`, the word stands for NULL, which only a part of a longer key can be. */
function isNull(key: readonly Term[], value: string | undefined): boolean {
  return key.length > 1 && value === 'null';
}
