import { foldIdentifier } from './fold-identifier.js';
import { type Statement, tokensOf } from './split-statements.js';
import { isSameRelation, quoteIdent, type Relation } from './sql.js';

/** A place where SQL names a relation with its schema. `start` and `end` enclose the name. */
export interface RelationUse {
  readonly relation: Relation;
  readonly start: number;
  readonly end: number;
  /** `from`: an item of a from clause. `table`: the query `table name`. `column`: the qualifier of a column. */
  readonly role: 'from' | 'table' | 'column';
  /** Where the keyword starts that belongs to the name: `only`, or `table`. */
  readonly keywordStart: number;
  readonly alias: string | undefined;
  /** Where the alias starts. */
  readonly aliasStart?: number | undefined;
  /** The select list that it serves has a bare `*`. */
  readonly isUnderStar: boolean;
}

/** Words that may follow an item of a from clause, and so are no alias. */
const AFTER_ITEM = words(`
  on using where group having window order limit offset fetch for union intersect except returning with when
  join inner left right full cross natural tablesample`);
const ENDS_FROM_CLAUSE = words(`
  where group having window order limit offset fetch for union intersect except returning select set values ;`);
/** In these statements `from` is followed by rows to read. */
const STARTS_QUERY = words('select update delete merge');
const BEFORE_TABLE_QUERY = words('( ) ; as union intersect except all distinct');

/** Finds where a script reads relations. What it writes, alters, locks or grants is left out. */
export function relationUses(tokens: readonly Statement[]): RelationUse[] {
  const word = (at: number): string => tokens[at]?.text.toLowerCase() ?? ';';
  const uses: RelationUse[] = [];
  /** One for each open parenthesis. */
  const outermost = { verb: '', inFromClause: false, hasStar: false };
  const levels = [outermost];
  let expectsItem = false;

  for (let at = 0; at < tokens.length; at++) {
    const level = levels.at(-1) ?? outermost;
    const text = word(at);
    const names = dottedNames(tokens, at);
    if (names.length > 1) {
      const last = at + 2 * (names.length - 1);
      const isTableQuery = word(at - 1) === 'table' && BEFORE_TABLE_QUERY.has(word(at - 2));
      if ((expectsItem || isTableQuery) && word(last + 1) !== '(') {
        const keyword = isTableQuery || word(at - 1) === 'only' ? at - 1 : at;
        const alias = isTableQuery ? undefined : aliasAt(tokens, last + 1);
        uses.push({
          ...useOf(tokens, keyword, at, last),
          role: isTableQuery ? 'table' : 'from',
          alias: nameOf(alias),
          aliasStart: alias?.offset,
          isUnderStar: isTableQuery || level.hasStar,
        });
      } else if (names.length > 2) {
        uses.push({ ...useOf(tokens, at, at, last - 2), role: 'column', alias: undefined, isUnderStar: false });
      }
      at = last;
      expectsItem = false;
    } else if (text === '(' || text === '[') {
      // Parentheses where an item is due hold a join or a subquery.
      levels.push({ verb: '', inFromClause: expectsItem, hasStar: expectsItem && level.hasStar });
    } else if (text === ')' || text === ']') {
      if (levels.length > 1) levels.pop();
      expectsItem = false;
    } else if (text === '*') {
      level.hasStar ||= [',', 'from', 'into'].includes(word(at + 1));
    } else if (text === 'from') {
      const namesTarget = word(at - 1) === 'delete';
      const compares = word(at - 1) === 'distinct' && ['is', 'not'].includes(word(at - 2));
      expectsItem = level.verb !== '' && !namesTarget && !compares;
      level.inFromClause ||= expectsItem;
    } else if (text === 'using' && !level.inFromClause && ['delete', 'merge'].includes(level.verb)) {
      expectsItem = level.inFromClause = true;
    } else if (text !== 'only') {
      if (STARTS_QUERY.has(text) || text === ';') {
        level.verb = text === ';' ? '' : text;
        level.hasStar = false;
      }
      if (ENDS_FROM_CLAUSE.has(text)) level.inFromClause = false;
      expectsItem = level.inFromClause && (text === ',' || text === 'join');
    }
  }
  return uses;
}

/**
 * For a query in which some relations were replaced by others: gives each replacement its original's name as an alias,
 * where the query may call it by that. `originalOf` gives that name.
 */
export function withOriginalNames(query: string, originalOf: (relation: Relation) => string | undefined): string {
  const tokens = wholeTokensOf(query);
  const bareNames = new Set(tokens.flatMap((token, at) => (tokens[at - 1]?.text === '.' ? [] : (nameOf(token) ?? []))));
  const uses = relationUses(tokens);
  const qualifiesColumn = (relation: Relation): boolean =>
    uses.some((use) => use.role === 'column' && isSameRelation(use.relation, relation));
  return uses.reduceRight((text, { relation, role, alias, end }) => {
    const name = role === 'from' && alias === undefined ? originalOf(relation) : undefined;
    if (name === undefined || !bareNames.has(name) || qualifiesColumn(relation)) return text;
    return `${text.slice(0, end)} as ${quoteIdent(name)}${text.slice(end)}`;
  }, query);
}

/** The tokens of a script. `tokensOf` ends a quoted name or a plain string at a doubled quote, so its pieces are joined. */
export function wholeTokensOf(script: string): Statement[] {
  const tokens: Statement[] = [];
  for (const token of tokensOf(script)) {
    const last = tokens.at(-1);
    const continues = last && /^["']/.test(last.text) && script[last.offset + last.text.length] === last.text[0];
    if (last && continues) tokens[tokens.length - 1] = { offset: last.offset, text: last.text + token.text };
    else tokens.push(token);
  }
  return tokens;
}

/** The name that a word or a quoted identifier stands for. Nothing for any other token. */
export function nameOf(token: Statement | undefined): string | undefined {
  const text = token?.text ?? '';
  return /^("|[A-Za-z_\u0080-\uffff][^']*$)/.test(text) ? foldIdentifier(text) : undefined;
}

/** The parts of `a.b.c` or `a.b.*` that starts at this token. */
function dottedNames(tokens: readonly Statement[], at: number): string[] {
  const names: string[] = [];
  for (let next = at; ; next += 2) {
    const name = next > at && tokens[next]?.text === '*' ? '*' : nameOf(tokens[next]);
    if (name === undefined) return names;
    names.push(name);
    if (tokens[next + 1]?.text !== '.') return names;
  }
}

function useOf(
  tokens: readonly Statement[],
  keyword: number,
  first: number,
  last: number,
): Omit<RelationUse, 'role' | 'alias' | 'isUnderStar'> {
  const offsetOf = (at: number): number => tokens[at]?.offset ?? 0;
  return {
    relation: { schema: nameOf(tokens[last - 2]) ?? '', name: nameOf(tokens[last]) ?? '' },
    keywordStart: offsetOf(keyword),
    start: offsetOf(first),
    end: offsetOf(last) + (tokens[last]?.text.length ?? 0),
  };
}

function aliasAt(tokens: readonly Statement[], at: number): Statement | undefined {
  const text = tokens[at]?.text.toLowerCase() ?? '';
  if (text === 'as') return tokens[at + 1];
  return AFTER_ITEM.has(text) || nameOf(tokens[at]) === undefined ? undefined : tokens[at];
}

function words(list: string): Set<string> {
  return new Set(list.trim().split(/\s+/));
}
