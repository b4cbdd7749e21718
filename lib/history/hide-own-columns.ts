/**
 * Keeps `annals_opened_by` and `annals_closed_by` out of users' queries. `ref` prints the real table, since a template
 * may grant on it or index it. Where the rendered SQL reads whole rows of it, a subquery of dbt's columns takes its
 * place, which PostgreSQL flattens again.
 */
import { nameOf, type RelationUse, relationUses, wholeTokensOf } from '../database/relation-uses.js';
import type { Statement } from '../database/split-statements.js';
import { isSameRelation, quoteIdent, type Relation } from '../database/sql.js';
import { CLOSED_BY, OPENED_BY } from '../ledger/batches.js';

/** Text that stands for what is at `from` in the script, or the select list of a relation's visible columns. */
export type Piece =
  | { readonly text: string; readonly from: number; readonly isOriginal: boolean }
  | { readonly columnsOf: Relation; readonly from: number };

/** A statement that has one of these asks for what only the table itself has. */
const NEEDS_TABLE = new Set([OPENED_BY, CLOSED_BY, 'ctid', 'tableoid', 'xmin', 'xmax', 'cmin', 'cmax', 'tablesample']);
/** These take in every column of a from clause. */
const READS_ALL_COLUMNS = new Set(['natural', 'returning']);

/** The script in pieces, if it reads whole rows of a relation that `mayHaveOwnColumns`. Otherwise nothing. */
export function hideOwnColumns(
  script: string,
  mayHaveOwnColumns: (relation: Relation) => boolean,
): Piece[] | undefined {
  const tokens = wholeTokensOf(script);
  if (tokens.some((token) => NEEDS_TABLE.has(nameOf(token) ?? ''))) return undefined;
  const all = relationUses(tokens);
  const uses = all.filter(({ relation }) => mayHaveOwnColumns(relation));
  if (uses.length === 0) return undefined;

  const { wholeRows, qualifiers } = namesIn(tokens, all);
  const readsAll = tokens.some(({ text }) => READS_ALL_COLUMNS.has(text.toLowerCase()));
  const isWhole = (use: RelationUse): boolean =>
    use.role !== 'column' && (readsAll || use.isUnderStar || wholeRows.has(use.alias ?? use.relation.name));
  const unnamed = (use: RelationUse): boolean => use.role === 'from' && use.alias === undefined;
  const losesItsName = ({ relation }: RelationUse): boolean =>
    uses.some((use) => unnamed(use) && isWhole(use) && isSameRelation(use.relation, relation));
  // Tables of two schemas may share a name in one from clause, and subqueries may not.
  const newName = ({ relation: { schema, name } }: RelationUse): string => {
    const hasNamesake = all.some((use) => unnamed(use) && use.relation.name === name && use.relation.schema !== schema);
    return quoteIdent(hasNamesake && !qualifiers.has(name) ? `${schema}.${name}` : name);
  };

  const pieces: Piece[] = [];
  let done = 0;
  for (const use of uses.filter((one) => isWhole(one) || (one.alias === undefined && losesItsName(one)))) {
    const from = use.keywordStart;
    const added = (text: string): Piece => ({ text, from, isOriginal: false });
    pieces.push({ text: script.slice(done, from), from: done, isOriginal: true });
    done = use.end;
    if (use.role === 'column') {
      pieces.push(added(newName(use)));
      continue;
    }
    const table = script.slice(use.role === 'table' ? use.start : from, use.end);
    const select = [added('select '), { columnsOf: use.relation, from }, added(` from ${table}`)];
    if (use.role === 'table') pieces.push(...select);
    else pieces.push(added('('), ...select, added(unnamed(use) ? `) as ${newName(use)}` : ')'));
  }
  return pieces.length > 0 ? [...pieces, { text: script.slice(done), from: done, isOriginal: true }] : undefined;
}

/** `columnsOf` gives the visible columns of a relation. */
export function textOf(piece: Piece, columnsOf: (relation: Relation) => readonly string[]): string {
  return 'text' in piece ? piece.text : columnsOf(piece.columnsOf).map(quoteIdent).join(', ');
}

/** The names that may stand for a whole row, as in `name.*` or `to_jsonb(name)`, and those written without a schema. */
function namesIn(
  tokens: readonly Statement[],
  uses: readonly RelationUse[],
): { wholeRows: Set<string>; qualifiers: Set<string> } {
  const wholeRows = new Set<string>();
  const qualifiers = new Set<string>();
  const aliases = new Set(uses.map(({ aliasStart }) => aliasStart));
  for (const [at, token] of tokens.entries()) {
    const name = nameOf(token);
    if (name === undefined || aliases.has(token.offset)) continue;
    const isFirst = tokens[at - 1]?.text !== '.';
    const isLast = tokens[at + 1]?.text !== '.';
    if (isLast ? isFirst : tokens[at + 2]?.text === '*') wholeRows.add(name);
    if (isFirst && !isLast) qualifiers.add(name);
  }
  return { wholeRows, qualifiers };
}
