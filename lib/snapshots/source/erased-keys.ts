import { json, type Sql, sql } from '../../database/sql.js';
import { keyHash } from '../../ledger/erasures.js';
import { erasedKeys, inheritedErasures } from '../../ledger/snapshots.js';
import { named, run, type Step, warn, warnIf, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Keeps keys that were erased from being captured again, and out of every message. */
export function dropErasedKeys({ node, table, rules, claim }: SnapshotRun, changes: Sql = CHANGES): Step[] {
  if (!claim.last) return [];
  const erased = erasedKeys(table.identity.id);
  const unknowable =
    `Keys that were erased from ${node.name} are known only under its earlier unique_key. ` +
    'If the source still has them they are captured again, and must be erased again.';
  const drop = run(sql`
    delete from ${changes}
    where annals_change in ('new', 'revived')
      and ${keyHash(erased.salt, keyColumns(rules.key))}
        in (${erased.hashes})`);
  const warnings = rules.keyChanged ? [warn('erased_keys_unknown', unknowable)] : [];
  return named('leave out the keys that were erased', when(erased.exist, [drop, ...warnings]));
}

/** The same for the keys that were erased from its retired histories. Under another key, a value may be someone else's. */
export function dropInheritedKeys(
  { node, table, rules, claim, inheritsErasures, scopeId }: SnapshotRun,
  changes: Sql = CHANGES,
): Step[] {
  if (!inheritsErasures) return [];
  const erasures = sql`(${inheritedErasures(scopeId, node.id)}) as erasure`;
  const hasSameKey = sql`erasure.key = ${json(table.shape.key)}`;
  const unknowable =
    `Keys that were erased from the retired history of ${node.name} are known only under its unique_key. ` +
    'If the source still has them they are captured again, and must be erased again.';
  const drop = run(sql`
    delete from ${changes}
    using (select distinct salt as annals_salt from ${erasures} where ${hasSameKey}) as salts
    where annals_change in ('new', 'revived')
      and ${keyHash(sql`annals_salt`, keyColumns(rules.key))} in (select unnest(key_hashes) from ${erasures})`);
  const warning = warnIf(
    'erased_keys_unknown',
    sql`select ${unknowable} from ${erasures} where not ${hasSameKey} limit 1`,
  );
  return named('leave out the keys that were erased from a retired history', drop, claim.last ? [] : warning);
}
