import { ident, join, nothing, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import type { Claim } from '../../history/claim.js';
import { closedBy, type HistoryTable, openedBy } from '../../history/history-table.js';
import { attempt, named, run, type Step, when } from '../../ledger/steps.js';
import { hasMarker } from '../../project/secrets/markers.js';
import type { ChangeRules } from '../compare/rules.js';
import type { Definition } from '../definition.js';
import { joinable } from '../keys.js';

/** PostgreSQL cannot index an expression that is not immutable, such as `concat`. Such a key is joined instead. */
const NOT_IMMUTABLE = '42P17';
const NOT_UNIQUE = '23505';
const OURS = /^annals_[0-9a-f]{12}_/;

const LONG_HISTORY_ROWS = 100_000;

export interface IndexPlan {
  readonly drop: readonly Step[];
  readonly create: readonly Step[];
  /** Makes the index on ids, which few tables ever need. */
  readonly indexIds: Step;
  /** The key that this run matches rows by. */
  readonly keyIsIndexed: boolean;
  readonly provesKeyUnique: Sql;
}

interface Index {
  readonly name: string;
  readonly create: Sql;
}

/**
 * The indexes that keep a run from slowing down as the history grows. Only the one on current keys is unique, and it
 * rests on dbt's own column, so that dbt can go on writing the table. A name holds the hash of its definition.
 */
export function planIndexes(
  definition: Definition,
  rules: ChangeRules,
  present: readonly string[],
  claim: Claim,
): IndexPlan {
  const { table, key, node } = definition;
  const index = (purpose: string, body: Sql, kind = 'index'): Index => {
    const name = `annals_${sha256(table.identity.id + body.text).slice(0, 12)}_${purpose}`;
    return {
      name,
      create: sql`
        create ${raw(kind)} if not exists ${ident(name)} on ${table.name}
          ${body}`,
    };
  };
  const parts = join(joinable(key.map(({ comparable }) => comparable)).map((part) => sql`(${part})`));
  const compared = [table.updatedAt, ...(table.deletedFlag ? [table.deletedFlag] : [])];
  const keyColumns = key.length > 1 ? key.flatMap(({ columns }) => columns.map(({ name }) => ident(name))) : [];
  const included =
    node.snapshot.strategy === 'timestamp' ? sql`include (${join([...keyColumns, ...compared])})` : nothing;

  const ids = index('ids', sql`(${table.scdId} text_pattern_ops)`);
  const current = index('current', sql`(${parts}) ${included} where ${table.isCurrent}`, 'unique index');
  // PostgreSQL stores a repeated key once, so without the end a run writes to fewer pages.
  const ended = index('ended', sql`(${parts}) where ${table.isClosed}`);
  // Every role can read an index's definition, and every dump has it.
  const keyHasSecret = hasMarker(parts.text);
  const byKey = keyHasSecret ? [] : [current, ended];
  const byBatch = [
    index('opened', sql`(${openedBy})`),
    index('closed', sql`(${closedBy}) where ${closedBy} is not null`),
    index('unadopted', sql`(${openedBy}) where ${table.isUnadopted}`),
  ];
  const ofInput = [...new Set(node.inputIndexes?.map((names) => join(names.map(ident)).text))].map((columns) =>
    index('input', sql`(${raw(columns)})`),
  );

  const wanted = [ids, ...byKey, ...byBatch, ...ofInput].map(({ name }) => name);
  const missing = (indexes: readonly Index[]): Index[] => indexes.filter(({ name }) => !present.includes(name));
  const oid = (name: string): Sql => sql`to_regclass(${qualified({ ...table.identity.relation, name }).text})`;
  const rowsIn = (name: string): Sql => sql`(select reltuples from pg_class where oid = ${oid(name)})`;
  // The current rows are then read from their index, since they lie scattered among many closed ones.
  const isMostlyClosed = sql`
    ${rowsIn(table.identity.relation.name)} > greatest(
      2 * coalesce(${rowsIn(current.name)}, 'infinity'),
      ${LONG_HISTORY_ROWS}
    )`;
  return {
    drop: dropIndexes(
      table,
      present.filter((name) => !wanted.includes(name)),
    ),
    create: named(
      'make the missing indexes',
      missing(byKey).map(({ create }) => attempt(create, claim.exists ? [NOT_IMMUTABLE] : [NOT_IMMUTABLE, NOT_UNIQUE])),
      missing([...byBatch, ...ofInput]).map(({ create }) => run(create)),
      named('prepare a long history for quick runs', when(isMostlyClosed, vacuumSooner(table))),
    ),
    indexIds: run(ids.create),
    keyIsIndexed: !keyHasSecret && missing(byKey).length === 0 && !rules.usesOldKey,
    provesKeyUnique: sql`(${oid(current.name)} is not null)`,
  };
}

/**
 * An index answers alone only for pages that were vacuumed since their last change, and PostgreSQL's default waits until
 * a fifth of the history is dead. A setting of the user's own stays.
 */
function vacuumSooner({ name }: HistoryTable): Step[] {
  const hasDefault = sql`
    exists (
      select from pg_class
      where oid = ${name.text}::regclass and relkind = 'r'
        and coalesce(reloptions::text, '') not like '%autovacuum_vacuum_scale_factor%'
    )`;
  return when(hasDefault, [run(sql`alter table ${name} set (autovacuum_vacuum_scale_factor = 0.005)`)]);
}

/** Drops those of the named indexes that are ours. The next run makes the ones it needs. */
export function dropIndexes({ identity }: HistoryTable, names: readonly string[]): Step[] {
  const drops = names
    .filter((name) => OURS.test(name))
    .map((name) => run(sql`drop index ${qualified({ ...identity.relation, name })}`));
  return named('drop the indexes that no longer fit', drops);
}
