import { ident, join, nothing, type Sql, sql } from '../../database/sql.js';
import { attempt, run, type Step } from '../../ledger/steps.js';
import { sha256 } from '../../text/hash.js';
import type { Definition } from './definition.js';
import { closedBy, openedBy, type SnapshotTable } from './table.js';
import { joinable } from './terms.js';

/** PostgreSQL cannot index an expression that is not immutable, such as `concat`. Such a key is joined instead. */
const NOT_IMMUTABLE = '42P17';
const OURS = /^annals_[0-9a-f]{12}_/;

export interface IndexPlan {
  readonly drop: readonly Step[];
  /** What the writes need. */
  readonly beforeWrites: readonly Step[];
  /** What is built faster afterwards, or only holds then. */
  readonly afterWrites: readonly Step[];
  readonly keyIsIndexed: boolean;
}

interface Index {
  readonly name: string;
  readonly create: Sql;
}

/**
 * The indexes that keep a run's cost apart from the closed history. Only the one on current keys is unique, and it
 * rests on dbt's own column, so that dbt can go on writing the table. A name holds the hash of its definition.
 */
export function planIndexes({ table, key, node }: Definition, present: readonly string[], isNew: boolean): IndexPlan {
  const index = (purpose: string, definition: Sql, unique = nothing): Index => {
    const name = `annals_${sha256(table.identity.id + definition.text).slice(0, 12)}_${purpose}`;
    return { name, create: sql`create ${unique} index ${ident(name)} on ${table.name} ${definition}` };
  };
  const parts = join(joinable(key.map(({ comparable }) => comparable)).map((part) => sql`(${part})`));
  const compared = [table.updatedAt, ...(table.isDeleted ? [table.isDeleted] : [])];
  const covering = node.snapshot.strategy === 'timestamp' ? sql`include (${join(compared)})` : nothing;

  const ids = index('ids', sql`(${table.scdId} text_pattern_ops)`);
  const byKey = [
    index('current', sql`(${parts}) ${covering} where ${table.isCurrent}`, sql`unique`),
    index('ended', sql`(${parts}, ${table.validTo}) where ${table.isClosed}`),
  ];
  const byBatch = [
    index('opened', sql`(${openedBy})`),
    index('closed', sql`(${closedBy}) where ${closedBy} is not null`),
    index('unadopted', sql`(${openedBy}) where ${table.isUnadopted}`),
  ];
  const wanted = [ids, ...byKey, ...byBatch].map(({ name }) => name);
  const missing = (indexes: readonly Index[]): Index[] => indexes.filter(({ name }) => !present.includes(name));
  const createIds = missing([ids]).map(({ create }) => run(create));
  return {
    drop: dropIndexes(
      table,
      present.filter((name) => !wanted.includes(name)),
    ),
    beforeWrites: isNew ? [] : createIds,
    afterWrites: [
      ...(isNew ? createIds : []),
      ...missing(byKey).map(({ create }) => attempt(create, [NOT_IMMUTABLE])),
      ...missing(byBatch).map(({ create }) => run(create)),
    ],
    keyIsIndexed: missing(byKey).length === 0,
  };
}

/** Drops those of the named indexes that are ours. The next run makes the ones it needs. */
export function dropIndexes({ identity }: SnapshotTable, names: readonly string[]): Step[] {
  return names
    .filter((name) => OURS.test(name))
    .map((name) => run(sql`drop index ${ident(identity.relation.schema)}.${ident(name)}`));
}
