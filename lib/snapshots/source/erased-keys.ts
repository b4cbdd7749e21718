import { join, type Sql, sql } from '../../database/sql.js';
import { run, type Step, warn, when } from '../../ledger/steps.js';
import { CHANGES, type Pass } from '../compare/changes.js';
import { keyColumns } from '../terms.js';

/** How an erased key is remembered. */
export function keyHash(salt: Sql, parts: readonly Sql[]): Sql {
  const texts = parts.map((part) => sql`${part}::text collate "default"`);
  return sql`annals.salted(${salt}, array_to_json(array[${join(texts)}])::text)`;
}

/** Keeps keys that were erased from being captured again, and out of every message. */
export function dropErasedKeys({ node, table, comparison }: Pass): Step[] {
  const erasures = sql`annals.erasures where table_id = ${table.identity.id}::uuid`;
  const hash = keyHash(sql`(select salt from ${erasures} limit 1)`, keyColumns(comparison.key));
  const unknowable =
    `Keys that were erased from ${node.name} are known only under its earlier unique_key. ` +
    'If the source still has them they are captured again, and must be erased again.';
  return when(sql`exists (select from ${erasures})`, [
    run(sql`
      delete from ${CHANGES}
      where annals_change in ('new', 'revived') and ${hash} in (select unnest(key_hashes) from ${erasures})`),
    ...(comparison.keyChanged ? [warn('erased_keys_unknown', unknowable)] : []),
  ]);
}
