import type { Column } from '../database/database.js';
import { ident, join, nothing, qualified, quoteIdent, raw, type Sql, sql } from '../database/sql.js';
import { findColumn } from '../engine/expressions.js';
import { AnnalsError } from '../errors.js';
import { family } from '../history/column-types.js';
import type { ColumnProperties, Constraint, ModelNode } from '../project/manifest.js';

/** A column's custom constraint that `alter table … add` takes too, so that the table can be refilled in place. */
const OF_TABLE = /^\s*(constraint\s+\S+\s+)?(check\s*\(.*\)\s*$|(unique|primary\s+key|foreign\s+key)\s*\(|exclude\b)/is;

const NULLS = /^\s*nulls\s+(?:not\s+)?distinct\b/i;
/** What may follow the columns of a key, where `alter table … add` makes it. */
const AFTER_KEY = /^\s*(?:$|(?:include|with|using|deferrable|not\s+deferrable|initially)\b)/i;

/** The declared types, for PostgreSQL to spell as it spells the query's. */
export function contractProbes(node: ModelNode): Sql[] {
  if (!node.contractEnforced) return [];
  return node.columns.map(({ dataType = 'text' }) => sql`null::${raw(dataType.replace(/^string$/i, 'text'))}`);
}

/** The columns of an enforced contract, in its order and types, once the query is found to return just those. */
export function contractColumns(
  node: ModelNode,
  query: readonly Column[],
  { probe }: { readonly probe: readonly Column[] },
): Column[] {
  const problems: string[] = [];
  const columns = node.columns.flatMap((declared, index): Column[] => {
    const returned = findColumn(spelling(declared), query);
    const type = probe[index]?.type ?? 'text';
    if (declared.dataType === undefined) problems.push(`${declared.name} has no data_type`);
    else if (!returned) problems.push(`${declared.name} is missing from the query`);
    else if (kindOf(returned.type) !== kindOf(type)) problems.push(`${declared.name} is ${returned.type}, not ${type}`);
    return returned ? [{ name: returned.name, type }] : [];
  });
  const undeclared = query.filter(({ name }) => !columns.some((column) => column.name === name));
  problems.push(...undeclared.map(({ name }) => `${name} is missing from the contract`));
  if (problems.length === 0) return columns;
  throw new AnnalsError(
    'contract_mismatch',
    `${node.name} does not keep its enforced contract: ${problems.join('; ')}. Change the query, or the columns of its properties.`,
    { location: { file: node.path } },
  );
}

/** What follows `alter table` for each constraint of an enforced contract, but for those that only a column takes. */
export function contractConstraints(node: ModelNode, columns: readonly Column[]): Sql[] {
  if (!node.contractEnforced) return [];
  const ofColumns = node.columns.flatMap((declared) => {
    const name = quoteIdent(findColumn(spelling(declared), columns)?.name ?? declared.name);
    const plain = declared.constraints.flatMap(splitOff).filter((constraint) => !isPartOfColumn(constraint));
    return plain.map((constraint) => ({ ...constraint, columns: [name] }));
  });
  return [...ofColumns, ...node.constraints].flatMap(clausesOf);
}

/** The columns as `create table` takes them, if one has a custom constraint that can be written nowhere else. */
export function contractDefinitions(node: ModelNode, columns: readonly Column[]): Sql[] | undefined {
  const customs = columns.map((column) => customOf(node, column, columns).join(' '));
  if (!customs.some(Boolean)) return undefined;
  return columns.map(({ name, type }, index) => sql`${ident(name)} ${raw(type)} ${raw(customs[index] ?? '')}\n`);
}

/** For a history table, which annals defines itself. There a custom constraint can be a default or a check. */
export function customAlterations(node: ModelNode, columns: readonly Column[]): Sql[] {
  return columns.flatMap((column) =>
    customOf(node, column, columns).map((expression) =>
      /^\s*default\b/i.test(expression)
        ? sql`alter ${ident(column.name)} set ${raw(expression)}`
        : sql`add ${raw(expression)}`,
    ),
  );
}

function customOf(node: ModelNode, column: Column, columns: readonly Column[]): string[] {
  const declared = node.contractEnforced && node.columns.find((any) => findColumn(spelling(any), columns) === column);
  return declared
    ? declared.constraints
        .flatMap(splitOff)
        .filter(isPartOfColumn)
        .flatMap(({ expression }) => expression || [])
    : [];
}

/** dbt writes a column's expression after the constraint's keyword, so it may go on with a default or another one. */
function splitOff(constraint: Constraint): Constraint[] {
  const { type, expression = '' } = constraint;
  const isKey = type === 'unique' || type === 'primary_key';
  const rest = isKey ? expression.replace(NULLS, '') : expression;
  if (isKey ? AFTER_KEY.test(rest) : type !== 'not_null' || rest.trim() === '') return [constraint];
  const custom: Constraint = { type: 'custom', expression: rest, columns: [], toColumns: [] };
  return [{ ...constraint, expression: NULLS.exec(expression)?.[0] }, custom];
}

function isPartOfColumn({ type, expression = '' }: Constraint): boolean {
  return type === 'custom' && !OF_TABLE.test(expression);
}

function clausesOf({ type, name, expression, columns, to, toColumns }: Constraint): Sql[] {
  const add = name === undefined ? sql`add` : sql`add constraint ${raw(name)}`;
  const list = join(columns.map(raw));
  const tail = expression === undefined ? nothing : raw(expression);
  switch (type) {
    case 'not_null':
      return columns.map((column) => sql`alter ${raw(column)} set not null`);
    case 'unique':
    case 'primary_key': {
      const nulls = NULLS.exec(expression ?? '')?.[0] ?? '';
      return [
        sql`${add} ${raw(`${type.replace('_', ' ')} ${nulls}`)} (${list}) ${raw(expression?.slice(nulls.length) ?? '')}`,
      ];
    }
    case 'check':
      return expression ? [sql`${add} check (${tail})`] : [];
    case 'foreign_key': {
      const columnList = toColumns.length > 0 ? sql`(${join(toColumns.map(raw))})` : nothing;
      return [
        sql`${add} foreign key (${list}) references ${to && (toColumns.length > 0 || !expression) ? sql`${qualified(to)} ${columnList}` : tail}`,
      ];
    }
    case 'custom':
      return [sql`${add} ${tail}`];
  }
}

function spelling({ name, quote }: ColumnProperties): string {
  return quote ? ident(name).text : name;
}

/** As in dbt, a length or a precision plays no part, and nor does the kind of string. */
function kindOf(type: string): string {
  return family(type).replace(/^character( varying)?/, 'text');
}
