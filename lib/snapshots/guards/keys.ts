import { allOf, anyOf, ident, join, type Sql, sql } from '../../database/sql.js';
import { named, refuseIf, run, type Step, warnIf, when } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { type Respelling, respeltKeys } from '../compare/respelling.js';
import { hasEarlierSpelling, respellingsIn } from '../compare/rules.js';
import { isKeyless, keyColumns, keyName, keyText, selectKey } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

export function guardKeyless({ node, rules: { key }, queryColumns }: SnapshotRun): Step[] {
  const refusal = refuseIf('null_key', {
    before: `The query of ${node.name} has rows whose key ${keyName(key)} is null: `,
    items: sql`
      select left(row(${join(queryColumns.map((column) => ident(column.name)))})::text, 120) as item
      from ${CHANGES}
      where annals_change <> 'gone' and ${isKeyless(keyColumns(key))}`,
    after: '. Filter them out, or give them a key.',
  });
  return named('check that every row has a key', refusal);
}

/** Deals with repeated keys as configured. */
export function guardDuplicates(snapshot: SnapshotRun): Step[] {
  const { node, rules } = snapshot;
  const key = keyColumns(rules.key);
  const duplicates = {
    before: `The query of ${node.name} has duplicate values of the key ${keyName(rules.key)}: `,
    items: sql`
      select format('%s (%s rows)', ${keyText(key)}, max(annals_copies)) as item
      from ${CHANGES}
      where annals_copies > 1
      group by ${join(key)}`,
  };
  if (node.snapshot.onDuplicateKey !== 'skip') {
    const refusal = refuseIf('duplicate_key', { ...duplicates, after: `. ${adviceOnDuplicates(snapshot)}` });
    return named('check that no key is repeated', refusal);
  }
  return named(
    'leave out the keys that are repeated',
    warnIf('duplicate_key', { ...duplicates, after: '. These keys were left as they were.' }),
    run(sql`delete from ${CHANGES} where annals_copies > 1`),
  );
}

function adviceOnDuplicates({ node, rules }: SnapshotRun): string {
  if (rules.usesOldKey) {
    return (
      'Stored rows lack a column of the new unique_key, so they are matched by the old key for one run: ' +
      'for that run, filter the query down to the rows that the snapshot already has.'
    );
  }
  return node.snapshot.onDuplicateKey === 'error'
    ? 'Make unique_key unique, or set meta.annals.on_duplicate_key to skip, latest or history.'
    : 'They differ, yet have the same updated_at, so their order is unknown.';
}

export function guardNewKey({ node, table, key }: SnapshotRun): Step[] {
  const parts = keyColumns(key);
  const refusal = refuseIf('key_not_unique', {
    before: `The new unique_key of ${node.name}, ${keyName(key)}, is duplicate or null among its current rows: `,
    items: sql`
      select format('%s (%s rows)', ${keyText(parts)}, count(*)) as item
      from (select ${selectKey(key)} from ${table.name} where ${table.isCurrent}) as stored
      group by ${join(parts)}
      having count(*) > 1 or ${isKeyless(parts)}`,
    after: '. Put the old key back, or choose one that tells them apart.',
  });
  return named('check that the new key tells the current rows apart', refusal);
}

/** A key that is only spelt anew would end its history and begin another, also if it returns after the change of type. */
export function guardRespeltKeys({ node, table, rules }: SnapshotRun): Step[] {
  const columns = rules.key.flatMap((term) => term.columns);
  const refusal = (respellings: readonly Respelling[], condition?: Sql): Step =>
    refuseIf('key_respelt', {
      before: `The key ${keyName(rules.key)} of ${node.name} has a new type, which spells these keys anew: `,
      items: respeltKeys(
        columns,
        respellings,
        sql`${CHANGES} where annals_change = 'new'`,
        sql`${table.name} where ${allOf([table.isCurrent, condition])}`,
      ),
      after: '. They would count as other keys. Give them their old spelling in the query.',
    });
  const ofThisRun = respellingsIn(rules.key, rules);
  const missed = rules.missedRespellings.filter(({ column }) => columns.some(({ id }) => id === column.id));
  const ofMissed = (): Step =>
    refusal([...missed, ...ofThisRun], anyOf(missed.map((one) => hasEarlierSpelling(table, one))));
  return named(
    'check that no key is only spelt anew',
    ofThisRun.length > 0 ? refusal(ofThisRun) : [],
    missed.length > 0 ? when(sql`exists (select from ${CHANGES} where annals_change = 'new')`, [ofMissed()]) : [],
  );
}
