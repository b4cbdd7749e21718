/** Gives erased values their tokens, in the rows that come in and in those that are stored. */

import { anyOf, ident, join, lines, raw, type Sql, sql } from '../database/sql.js';
import type { HistoryColumn } from '../ledger/batches.js';
import { replaceInUpload } from '../ledger/erased-contents.js';
import { named, run, type Step } from '../ledger/steps.js';
import { isTiedBy, type TokenPlace, type TokenRule, tokenBy, wholeToken } from '../ledger/tokens.js';
import { family, isNumber, isWhole } from './column-types.js';
import { hasZone, isMoment, isUsersType } from './conversions.js';
import { earlierType, earlierValues } from './earlier-spellings.js';

export type TokenColumn = Pick<HistoryColumn, 'id' | 'name' | 'type'>;

export interface TokenRules extends TokenPlace {
  readonly rules: readonly TokenRule[];
}

/** A cell that a rule is for. */
export interface TokenCell {
  readonly column: TokenColumn;
  /** In the column's type, whether or not it has become a token. */
  readonly value: Sql;
  readonly isChanged: Sql;
}

/** A value's text, the same in every time zone, and after its column has become a timestamp or got another scale. */
export function spelt(value: Sql, type: string): Sql {
  if (hasZone(type)) return sql`((${value} at time zone 'UTC')::text || '+00')`;
  if (isMoment(type)) return sql`replace(${value}::text, ' 00:00:00', '')`;
  return family(type) === 'numeric' ? sql`trim_scale(${value})::text` : sql`${value}::text`;
}

/** Those of a row's `columns` that have rules. `cellOf` reads a column of that row. */
export function tokenCells(
  erased: TokenRules,
  columns: readonly TokenColumn[],
  cellOf: (column: TokenColumn) => Sql = ({ name }) => ident(name),
): TokenCell[] {
  const textOf = (column: TokenColumn): Sql => spelt(cellOf(column), column.type);
  const tieOf = ({ tie }: TokenRule): TokenColumn[] => tie.flatMap((id) => columns.filter((one) => one.id === id));
  const hasRules = ({ id }: TokenColumn): boolean => erased.rules.some(({ column }) => column === id);
  const asToken = (part: TokenColumn): Sql =>
    hasRules(part) ? sql`coalesce(${wholeToken(erased, textOf(part))}, ${textOf(part)})` : textOf(part);
  const isTied = (rule: TokenRule): Sql => {
    const tie = tieOf(rule);
    // Where the key itself was erased, a later erasure knows only its token, and the source only its value.
    const spellings = [...spellingsOfTie(rule, tie, cellOf), ...(tie.some(hasRules) ? [tie.map(asToken)] : [])];
    return anyOf(spellings.map((parts) => isTiedBy(erased, rule, parts)));
  };

  return columns.flatMap((column) => {
    const rules = erased.rules.filter((rule) => rule.column === column.id);
    if (rules.length === 0) return [];
    const cell = cellOf(column);
    const tokenFor = (rule: TokenRule): Sql => sql`${tokenBy(erased, rule, textOf(column))}::${raw(column.type)}`;
    // A row that lacks the columns of a tie can still be known by a distinctive value.
    const hasTie = (rule: TokenRule): boolean => rule.tie.length > 0 && tieOf(rule).length === rule.tie.length;
    const tied = rules.filter((rule) => rule.reach !== 'any' && hasTie(rule));
    const others = rules.filter((rule) => !tied.includes(rule));
    const within = rules.some((rule) => rule.within);
    const [first] = others;
    const distinctive = first && tokenFor({ ...first, reach: 'any', within });
    const isReached = others.every(hasTie) ? anyOf(others.map(isTied)) : sql`true`;
    const otherwise = distinctive ? sql`coalesce(case when ${isReached} then ${distinctive} end, ${cell})` : cell;
    const replacedBy = (rule: TokenRule): Sql =>
      rule.reach === 'own' ? tokenFor(rule) : sql`coalesce(${tokenFor(rule)}, ${otherwise})`;
    const cases = tied
      .toSorted((one, other) => breadthOf(other) - breadthOf(one))
      .map((rule) => sql`when ${isTied(rule)} then ${replacedBy(rule)}`);
    const value = cases.length > 0 ? sql`case ${lines(cases)} else ${otherwise} end` : otherwise;
    return { column, value, isChanged: sql`(${value})::text collate "C" is distinct from ${cell}::text` };
  });
}

/** Of the rules for a row, the one that replaces most counts. */
function breadthOf({ reach, within }: TokenRule): number {
  return reach === 'own' ? 2 : Number(within);
}

/** The texts that the columns of a tie may have had at the erasure, in each combination. */
function spellingsOfTie(
  { tiedAs = [] }: TokenRule,
  tie: readonly TokenColumn[],
  cellOf: (column: TokenColumn) => Sql,
): Sql[][] {
  const spellingsOf = (column: TokenColumn, index: number): Sql[] => {
    const earlier = tiedAs.length === tie.length ? tiedAs[index] : undefined;
    const isSpeltAlike =
      !earlier || earlier.type === column.type || [earlier, column].every(({ type }) => isWhole(type));
    if (isSpeltAlike) return [spelt(cellOf(column), column.type)];
    const now = { type: column.type, queryType: column.type };
    // `spelt` takes no notice of a number's scale.
    const values = earlierValues(cellOf(column), earlier, now).slice(0, isNumber(earlier.type) ? 1 : undefined);
    // A value that it cannot have been must not pass for NULL.
    return values.map(
      (value) =>
        sql`coalesce(${spelt(value, earlierType(earlier, now))}, case when ${cellOf(column)} is not null then chr(30) end)`,
    );
  };
  return tie.reduce<Sql[][]>(
    (combinations, column, index) =>
      combinations.flatMap((parts) => spellingsOf(column, index).map((text) => [...parts, text])),
    [[]],
  );
}

export function anyChanged(cells: readonly TokenCell[]): Sql {
  return anyOf(cells.map(({ isChanged }) => isChanged));
}

/** `rows`, a relation or a subquery with these columns, with tokens in the place of erased values. */
export function withTokens(erased: TokenRules, columns: readonly TokenColumn[], rows: Sql): Sql {
  const cells = tokenCells(erased, columns);
  if (cells.length === 0) return rows;
  const selected = columns.map(({ name }) => {
    const cell = cells.find(({ column }) => column.name === name);
    return cell ? sql`${cell.value} as ${ident(name)}` : ident(name);
  });
  return sql`(select ${join(selected)} from ${rows} as annals_plain)`;
}

/** Gives a table's rows their tokens. With `only`, a condition, it leaves the others. */
export function tokenSteps(table: Sql, cells: readonly TokenCell[], only: Sql = sql`true`): Step[] {
  if (cells.length === 0) return [];
  const assignments = cells.map(({ column, value }) => sql`${ident(column.name)} = ${value}`);
  const update = sql`update ${table} set ${join(assignments)} where ${only} and ${anyChanged(cells)}`;
  return named('replace erased values with their tokens', run(update));
}

/** The incoming columns under the ids that a history has for their names. One that it lacks has no rule. */
export function asTokenColumns(
  incoming: readonly Pick<HistoryColumn, 'name' | 'type'>[],
  stored: readonly TokenColumn[],
): TokenColumn[] {
  return incoming.map(({ name, type }) => ({ name, type, id: stored.find((one) => one.name === name)?.id ?? -1 }));
}

/** The same for a seed's uploaded rows. `position` is a column's place in those. */
export function uploadTokenStep(
  erased: TokenRules,
  upload: string,
  columns: readonly (TokenColumn & { readonly position: number })[],
): Step {
  const positionOf = ({ id }: TokenColumn): number => columns.find((column) => column.id === id)?.position ?? id;
  const textOf = (column: TokenColumn): Sql => sql`cells->>${positionOf(column)}`;
  const cells = tokenCells(erased, columns.map(asText), (column) => sql`(${textOf(column)})::${raw(column.type)}`);
  const row = cells.reduce((soFar, cell) => {
    const text = sql`coalesce(to_jsonb(${newText(cell, textOf(cell.column))}), 'null')`;
    return sql`jsonb_set(${soFar}, array[${String(positionOf(cell.column))}], ${text})`;
  }, ident('cells'));
  return run(replaceInUpload(upload, row));
}

/** A cell that is kept as text stays as it was spelt, unless it changes. */
export function newText({ value, isChanged }: TokenCell, text: Sql): Sql {
  return sql`case when ${isChanged} then (${value})::text else ${text} end`;
}

/** A user's type may no longer take a value that it once did. */
export function asText(column: TokenColumn): TokenColumn {
  return isUsersType(column.type) ? { ...column, type: 'text' } : column;
}
