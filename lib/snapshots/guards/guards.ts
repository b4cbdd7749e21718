import { ident, join, type Sql, sql } from '../../database/sql.js';
import { isMoment } from '../../history/conversions.js';
import { refuseIf, run, type Step, warnIf } from '../../ledger/steps.js';
import { CHANGES, type Pass } from '../compare/changes.js';
import { respellingsIn } from '../compare/comparison.js';
import { respeltKeys } from '../compare/respelling.js';
import { isKeyless, keyColumns, keyName, keyText, listing, selectKey } from '../terms.js';

const DEFAULT_DELETED_PERCENT = 50;
const DEFAULT_DELETED_FLOOR = 100;

export function guardKeyless({ node, comparison: { key }, fed }: Pass): Step {
  const keyless = sql`
    select left(row(${join(fed.map((column) => ident(column.name)))})::text, 120) as item
    from ${CHANGES}
    where annals_change <> 'gone' and ${isKeyless(keyColumns(key))}`;
  const found = `The query of ${node.name} has rows whose key ${keyName(key)} is null: `;
  return refuseIf('null_key', listing(found, keyless, '. Filter them out, or give them a key.'));
}

/** Deals with repeated keys as configured. */
export function guardDuplicates({ node, comparison, key: configuredKey }: Pass): Step[] {
  const key = keyColumns(comparison.key);
  const name = keyName(comparison.key);
  const mode = node.snapshot.onDuplicateKey;
  const repeated = sql`
    select format('%s (%s rows)', ${keyText(key)}, max(annals_copies)) as item
    from ${CHANGES}
    where annals_copies > 1
    group by ${join(key)}`;
  const found = `The query of ${node.name} has duplicate values of the key ${name}: `;
  const advice =
    comparison.key !== configuredKey
      ? 'Stored rows lack a column of the new unique_key, so they are matched by the old key for one run: ' +
        'for that run, filter the query down to the rows that the snapshot already has.'
      : mode === 'error'
        ? 'Make unique_key unique, or set meta.annals.on_duplicate_key to skip, latest or history.'
        : 'They differ, yet have the same updated_at, so their order is unknown.';

  if (mode !== 'skip') return [refuseIf('duplicate_key', listing(found, repeated, `. ${advice}`))];
  return [
    warnIf('duplicate_key', listing(found, repeated, '. These keys were left as they were.')),
    run(sql`delete from ${CHANGES} where annals_copies > 1`),
  ];
}

/** A new key must tell the current rows apart. */
export function guardNewKey({ node, table, key }: Pass): Step {
  const parts = keyColumns(key);
  const ambiguous = sql`
    select format('%s (%s rows)', ${keyText(parts)}, count(*)) as item
    from (select ${selectKey(key)} from ${table.name} where ${table.isCurrent}) as stored
    group by ${join(parts)}
    having count(*) > 1 or ${isKeyless(parts)}`;
  return refuseIf(
    'key_not_unique',
    listing(
      `The new unique_key of ${node.name}, ${keyName(key)}, is duplicate or null among its current rows: `,
      ambiguous,
      '. Put the old key back, or choose one that tells them apart.',
    ),
  );
}

/** A key that is only spelt anew would end its history and begin another. */
export function guardRespeltKeys({ node, table, comparison }: Pass): Step[] {
  const respellings = respellingsIn(comparison.key, comparison);
  if (respellings.length === 0) return [];
  const respelt = respeltKeys(
    comparison.key.flatMap(({ columns }) => columns),
    respellings,
    sql`${CHANGES} where annals_change = 'new'`,
    sql`${table.name} where ${table.isCurrent}`,
  );
  const found = `The key ${keyName(comparison.key)} of ${node.name} has a new type, which spells these keys anew: `;
  const advice = '. They would count as other keys. Give them their old spelling in the query.';
  return [refuseIf('key_respelt', listing(found, respelt, advice))];
}

/** A failed load looks just like a deletion of everything. */
export function guardDeletions({ node, table }: Pass): Step {
  const { maxDeleted } = node.snapshot;
  const overShare = (percent: number): Sql => sql`gone * 100 > live * ${String(percent)}::numeric`;
  const floor = maxDeleted === undefined ? DEFAULT_DELETED_FLOOR : 'count' in maxDeleted ? maxDeleted.count : 0;
  const tooMany =
    maxDeleted && 'count' in maxDeleted ? sql`true` : overShare(maxDeleted?.percent ?? DEFAULT_DELETED_PERCENT);
  return refuseIf(
    'mass_delete',
    sql`
      with counted as materialized (
        select count(*) as gone, (select count(*) from ${table.name} where ${table.isCurrent} and ${table.isNotDeleted}) as live
        from ${CHANGES}
        where annals_change = 'gone'
        having count(*) > ${floor}
      )
      select format(
        '%s would record %s of its %s keys as deleted, more than max_deleted allows. '
        'If the source is complete, run once with --allow-mass-delete, or raise meta.annals.max_deleted.',
        ${node.name}, gone, live
      )
      from counted
      where ${tooMany}`,
  );
}

/** Times under which the timestamp strategy misses changes, as it does in dbt. */
export function warnOfTimes({ node, table, comparison, clock }: Pass): Step[] {
  if (!comparison.time) return [];
  const keysWhere = (condition: Sql): Sql =>
    sql`select ${keyText(keyColumns(comparison.key))} as item from ${CHANGES} where ${condition}`;
  const missed = 'Changes to them are missed until it passes that time, unless meta.annals.also_check is set.';
  const behind = listing(
    `In ${node.name}, updated_at is earlier than the one already recorded for these keys: `,
    keysWhere(sql`annals_change = 'behind'`),
    `. ${missed}`,
  );
  const ahead = listing(
    `In ${node.name}, updated_at is more than a day ahead of the clock for these keys: `,
    keysWhere(sql`annals_at > ${clock}::timestamptz + interval '1 day'`),
    `. ${missed}`,
  );
  return [
    warnIf('updated_at_backwards', behind),
    ...(isMoment(table.timeType) ? [warnIf('updated_at_ahead', ahead)] : []),
  ];
}
