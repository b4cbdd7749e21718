import { ident, join, qualified, type Relation, raw, type Sql, sql } from '../../database/sql.js';
import { named, refuseIf, run, type Step } from '../../ledger/steps.js';
import type { ActiveTransfer, Stage } from '../active-transfer.js';
import { ownStatements } from '../own-sql.js';
import { guardShrinking, withDeletionsCounted } from './deletions.js';

/** The source's rows with the target's names and types. */
export const ROWS: Sql = raw('pg_temp.annals_rows');

const CHANGES = raw('pg_temp.annals_changes');

interface Merge {
  readonly relation: Relation;
  readonly columns: readonly string[];
  readonly key: readonly string[];
  /** `ROWS` in parts, where one statement may not take long. */
  readonly parts?: readonly Sql[];
}

/** An empty target is simply filled. A join that was planned for it would scan each row that it had just inserted. */
const WAS_EMPTY = sql`current_setting('annals.was_empty')::boolean`;

const WRITTEN = { entryCounts: ['opened'] } as const;
const DELETED = { entryCounts: ['closed'] } as const;

/** Makes a table hold `ROWS`, and leaves the rows that it already holds untouched. Readers are never blocked. */
export function mergeSteps(transfer: ActiveTransfer, stage: Stage, merge: Merge): Step[] {
  const { deleteStale, sql: own } = transfer.node;
  const to = qualified(merge.relation);
  const tables = { to, rows: ROWS };
  const upserts = named(
    'write the new and changed rows',
    own.upsert ? ownStatements(own.upsert, tables).map((statement) => run(statement, WRITTEN)) : upsert(to, merge),
  );
  const deletes = own.delete ? ownStatements(own.delete, tables) : deleteStale ? [deleteStaleRows(to, merge)] : [];
  const deleting = named(
    'delete the stale rows',
    deletes.map((statement) => run(statement, DELETED)),
  );
  const isCounted = merge.key.length > 0 || own.delete !== undefined;
  const deletions = isCounted ? withDeletionsCounted(transfer, stage, to, deleting) : deleting;
  return [
    ...named('lock the target', run(sql`lock table ${to} in share row exclusive mode`)),
    ...(isCounted ? [] : guardShrinking(transfer, stage, to)),
    ...named(
      'note whether the target is empty',
      run(sql`select set_config('annals.was_empty', (not exists (select from ${to}))::text, true)`),
    ),
    // A stale row may hold a unique value that another row is about to take.
    ...(own.upsert || own.delete ? [...upserts, ...deletions] : [...deletions, ...upserts]),
  ];
}

/** Fails on a key that is null or repeats, which could not say what it updates. */
export function refuseBadKeys(rows: Sql, key: readonly string[]): Step[] {
  if (key.length === 0) return [];
  const parts = join(key.map(ident));
  const message = sql`
    select format(
      'The key (%s) = %s %s. Every row needs a key of its own.', ${key.join(', ')}::text, left(row(${parts})::text, 200),
      case when num_nulls(${parts}) > 0 then 'has a null' else format('is in %s rows', count(*)) end
    )
    from ${rows}
    group by ${parts}
    having count(*) > 1 or num_nulls(${parts}) > 0
    limit 1`;
  return named('check the keys', refuseIf('invalid_row', message));
}

function upsert(to: Sql, { columns, key, parts = [ROWS] }: Merge): Step[] {
  const insert = sql`insert into ${to} (${join(columns.map(ident))}) overriding system value select ${cells('source', columns)}`;
  if (key.length === 0) {
    const added = sql`${insert} from ${ROWS} as source where (source.tableoid, source.ctid) in (${extraRows(ROWS, to, columns)})`;
    return [run(added, WRITTEN)];
  }
  const values = columns.filter((name) => !key.includes(name));
  const assignments = values.map((name) => sql`${ident(name)} = source.${ident(name)}`);
  // Stored bytes are compared: that works for every type, and tells 1.0 from 1.00.
  const differs = sql`record_image_ne(row(${cells('target', values)}), row(${cells('source', values)}))`;
  const update = sql`update ${to} as target set ${join(assignments)} from ${CHANGES} as source where ${sameKey(key)} and ${differs}`;
  const addNew = sql`${insert} from ${CHANGES} as source where not exists (select from ${to} as target where ${sameKey(key)})`;
  return parts.flatMap((part) => [
    run(sql`${insert} from ${part} as source where ${WAS_EMPTY}`, WRITTEN),
    // All rows are compared once, and the writes read only the few that differ.
    run(sql`
      create temp table annals_changes as
      select source.* from ${part} as source left join ${to} as target on ${sameKey(key)}
      where not ${WAS_EMPTY} and (target.ctid is null or ${differs})`),
    run(sql`analyze ${CHANGES}`),
    ...(values.length === 0 ? [] : [run(update, WRITTEN)]),
    run(addNew, WRITTEN),
    run(sql`drop table ${CHANGES}`),
  ]);
}

function deleteStaleRows(to: Sql, { columns, key }: Merge): Sql {
  return key.length === 0
    ? sql`delete from ${to} where (tableoid, ctid) in (${extraRows(to, ROWS, columns)})`
    : sql`delete from ${to} as target where not exists (select from ${ROWS} as source where ${sameKey(key)})`;
}

/** Without a key a row is known by its values: the places of the rows that `table` has more often than `other`. */
function extraRows(table: Sql, other: Sql, columns: readonly string[]): Sql {
  const content = sql`row(${join(columns.map(ident))})::text collate "C"`;
  const numbered = sql`${content} as content, row_number() over (partition by ${content}) as copy`;
  return sql`
    select holder, place
    from (select tableoid as holder, ctid as place, ${numbered} from ${table}) as own
    where not exists (
      select from (select ${numbered} from ${other}) as other where other.content = own.content and other.copy = own.copy
    )`;
}

function sameKey(key: readonly string[]): Sql {
  return join(
    key.map((name) => sql`target.${ident(name)} = source.${ident(name)}`),
    ' and ',
  );
}

function cells(alias: 'source' | 'target', names: readonly string[]): Sql {
  return join(names.map((name) => sql`${raw(alias)}.${ident(name)}`));
}
