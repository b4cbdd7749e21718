import { join, type Sql, sql } from '../../database/sql.js';
import { erasedKeys } from '../../ledger/snapshots.js';
import { named, run, type Step, warn, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** How an erased key is remembered. */
export function keyHash(salt: Sql, parts: readonly Sql[]): Sql {
  const texts = parts.map((part) => sql`${part}::text collate "default"`);
  return sql`annals.salted(${salt}, array_to_json(array[${join(texts)}])::text)`;
}

/** Keeps keys that were erased from being captured again, and out of every message. */
export function dropErasedKeys({ node, table, rules, claim }: SnapshotRun): Step[] {
  if (!claim.last) return [];
  const erased = erasedKeys(table.identity.id);
  const unknowable =
    `Keys that were erased from ${node.name} are known only under its earlier unique_key. ` +
    'If the source still has them they are captured again, and must be erased again.';
  const drop = run(sql`
    delete from ${CHANGES}
    where annals_change in ('new', 'revived')
      and ${keyHash(erased.salt, keyColumns(rules.key))}
        in (${erased.hashes})`);
  const warnings = rules.keyChanged ? [warn('erased_keys_unknown', unknowable)] : [];
  return named('leave out the keys that were erased', when(erased.exist, [drop, ...warnings]));
}
