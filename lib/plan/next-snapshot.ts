import type { Column } from '../database/database.js';
import { allOf, anyOf, ident, join, qualified, raw, type Sql, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { hasErasedKey } from '../engine/erased-keys.js';
import { columnsIn, findColumn, isColumnName, requireColumn, withoutAlias } from '../engine/expressions.js';
import { widerType } from '../history/column-types.js';
import { widened } from '../history/conversions.js';
import { asTokenColumns, withTokens } from '../history/tokens.js';
import { isOwnColumn } from '../ledger/batches.js';
import type { Target } from '../ledger/describe.js';
import type { ErasedKeys } from '../ledger/erased-keys.js';
import { DELETED, isDeleted, NOT_DELETED } from '../project/deleted-flag.js';
import type { SnapshotNode } from '../project/manifest.js';
import { valueText } from '../reports/digest.js';
import { sameKey } from '../snapshots/keys.js';
import { clockAs, rolesOf, scdIdOf } from '../snapshots/meta-columns.js';
import type { PlannedRows } from './planned-relations.js';

/** Why the next state of a snapshot cannot be told without running it. */
export function whyNotPlanned({ snapshot }: SnapshotNode, { columns }: Target): string | undefined {
  if (snapshot.onDuplicateKey !== 'error') return `it has on_duplicate_key: ${snapshot.onDuplicateKey}`;
  const renamed = Object.keys(snapshot.renamed).find((old) => columns.some(({ name }) => name === old));
  return renamed === undefined ? undefined : `its column ${renamed} is being renamed`;
}

/**
 * A query of the rows that a snapshot's table would have after reading `source` whole. `timeType` is that of its
 * `updated_at`, or of the clock. The guards of a run are left out.
 */
export function nextSnapshotRows(
  node: SnapshotNode,
  { run, project }: NodeContext,
  target: Target,
  source: PlannedRows,
  timeType: string,
  erasures: readonly ErasedKeys[],
): Sql {
  const { metaColumns: meta, hardDeletes, validToCurrent, updatedAt, strategy, uniqueKey } = node.snapshot;
  const stored = target.columns.filter((column) => !isOwnColumn(column));
  const incoming = source.columns.filter((column) => !isOwnColumn(column));
  const columns = nextColumns(node, stored, incoming, timeType);
  const isIn = (some: readonly Column[], name: string): boolean => some.some((column) => column.name === name);
  const typeOf = (name: string): string => columns.find((column) => column.name === name)?.type ?? 'text';
  const inNextTypes = (own: readonly Column[], from: Sql): Sql => {
    const values = columns.map(({ name, type }) => {
      const given = own.find((column) => column.name === name)?.type;
      const retype = { from: given ?? type, to: type, timezone: project.manifest.timezone };
      return sql`${given ? widened(ident(name), retype) : sql`null::${raw(type)}`} as ${ident(name)}`;
    });
    return sql`(select ${join(values)} ${from})`;
  };
  const term = (entry: string): Sql => {
    const written = withoutAlias(entry);
    if (!isColumnName(written)) return sql`(${raw(written)}\n)`;
    return ident(requireColumn(written, incoming, `The configuration of ${node.name}`, node.path).name);
  };

  // A checked column that the table lacks makes no version: current rows take its value in place.
  const checked = checkedEntries(node, incoming);
  const lacking = (entry: string): Column[] => columnsIn(entry, incoming).filter(({ name }) => !isIn(stored, name));
  const amended = checked.flatMap(lacking);
  const compared = checked
    .filter((entry) => lacking(entry).length === 0)
    .map((entry) => valueText(term(entry), findColumn(entry, columns)?.type ?? 'text'));
  const withTerms = sql`
    select *, true as annals_is_there, array[${join(compared)}]::text[] as annals_checked,
      ${join(uniqueKey.map((entry, index) => sql`${term(entry)} as annals_key_${index + 1}`))}`;

  const [validTo, clock] = [ident(meta.validTo), clockAs(typeOf(meta.validFrom), run.clock)];
  const open = sql`(${raw(validToCurrent ?? 'null')}\n)::${raw(typeOf(meta.validTo))}`;
  const isCurrent = sql`(${validTo} is null or ${validTo} = ${open})`;
  const keyOf = (alias: string): Sql[] => uniqueKey.map((_, index) => raw(`${alias}.annals_key_${index + 1}`));
  const wasDeleted = isDeleted(isIn(columns, meta.isDeleted) ? sql`old.${ident(meta.isDeleted)}` : undefined);
  const isChanged = anyOf([
    wasDeleted,
    sql`old.annals_checked <> new.annals_checked`,
    strategy === 'timestamp' && sql`new.annals_time > old.${ident(meta.updatedAt)}`,
  ]);
  const isReplaced = sql`(new.annals_is_there and ${isChanged}) is true`;
  const isGone = sql`(new.annals_is_there is null and ${hardDeletes !== 'ignore'} and not ${wasDeleted})`;
  const start = sql`case
    when new.annals_time <= old.${ident(meta.validFrom)} or new.annals_time is null then ${clock} else new.annals_time
  end`;
  const ofSource = incoming.map(({ name, type }) => ({
    id: target.history?.last.columns.find((column) => column.name === name)?.id,
    name,
    type: typeOf(name),
    queryType: type,
    value: sql`new.${ident(name)}`,
  }));
  const isKept = sql`not ${hasErasedKey(erasures, { columns: ofSource, timezone: project.manifest.timezone })}`;

  const row = (alias: string, values: Readonly<Record<string, Sql>>): Sql => {
    const cellOf = (name: string): Sql =>
      (Object.hasOwn(values, name) && values[name]) || sql`${raw(alias)}.${ident(name)}`;
    return sql`select ${join(columns.map(({ name }) => sql`${cellOf(name)} as ${ident(name)}`))}`;
  };
  const version = (alias: string, time: Sql, flag: string): Sql =>
    row(alias, {
      [meta.scdId]: scdIdOf([...keyOf(alias), time]),
      [meta.updatedAt]: time,
      [meta.validFrom]: time,
      [meta.validTo]: open,
      [meta.isDeleted]: sql`${flag}`,
    });
  const ended = row('old', {
    ...Object.fromEntries(amended.map(({ name }) => [name, sql`new.${ident(name)}`])),
    [meta.validTo]: sql`case when ${isReplaced} then ${start} when ${isGone} then ${clock} else old.${validTo} end`,
  });
  const storedRows = inNextTypes(stored, target.kind ? sql`from ${qualified(node.relation)}` : sql`where false`);
  const time = updatedAt === undefined ? clock : sql`${term(updatedAt)}::${raw(typeOf(meta.validFrom))}`;
  const sourceRows = inNextTypes(incoming, sql`from ${qualified(source.relation)}`);
  const tokens = { tableId: target.history?.id ?? '', rules: target.tokenRules };
  const matches = sameKey(keyOf('old'), keyOf('new'));
  return sql`
    with stored as not materialized ${storedRows},
    current_rows as not materialized (${withTerms} from stored where ${isCurrent}),
    source_rows as not materialized (
      ${withTerms}, ${time} as annals_time
      from ${withTokens(tokens, asTokenColumns(columns, target.history?.last.columns ?? []), sourceRows)} as source
    )
    select * from stored where ${isCurrent} is not true
    union all
    ${ended} from current_rows as old left join source_rows as new on ${matches}
    union all
    ${version('new', start, NOT_DELETED)} from source_rows as new left join current_rows as old on ${matches}
    where ${allOf([sql`(old.annals_is_there is null or ${isReplaced})`, isKept])}
    union all
    ${version('old', clock, DELETED)} from current_rows as old left join source_rows as new on ${matches}
    where ${hardDeletes === 'new_record'} and ${isGone}`;
}

function checkedEntries({ snapshot }: SnapshotNode, incoming: readonly Column[]): readonly string[] {
  if (snapshot.checked !== 'all') return snapshot.checked.map(withoutAlias);
  const excepted = snapshot.checkExcept.map((name) => findColumn(name, incoming));
  return incoming.filter((column) => !excepted.includes(column)).map(({ name }) => ident(name).text);
}

/** As in a run, a column is never dropped, and its type only widens. */
function nextColumns(
  { snapshot }: SnapshotNode,
  stored: readonly Column[],
  incoming: readonly Column[],
  timeType: string,
): Column[] {
  const meta = [...rolesOf(snapshot.metaColumns)]
    .filter(([, role]) => role !== 'is_deleted' || snapshot.hardDeletes === 'new_record')
    .map(([name, role]) => ({ name, type: role === 'scd_id' || role === 'is_deleted' ? 'text' : timeType }));
  const types = new Map(stored.map(({ name, type }) => [name, type]));
  for (const { name, type } of [...incoming, ...meta]) types.set(name, widerType(types.get(name) ?? type, type));
  return [...types].map(([name, type]) => ({ name, type }));
}
