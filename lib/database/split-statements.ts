export interface Statement {
  /** Without the comments around it and without its semicolon. */
  readonly text: string;
  /** The index of `text` in the script. */
  readonly offset: number;
}

const BLANK = /[ \t\n\r\f\v]+|--[^\n\r]*/y;
const WORD = /[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*/y;
const DOLLAR_TAG = /\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$/y;
/** A string goes on after a doubled quote, and after a line break between two quotes. */
const STRING_CONTINUATION = /'|[ \t\f]*[\n\r]\s*'/y;
const ROUTINE = /^create (or replace )?(function|procedure) /;

/** Cuts a script where PostgreSQL would. What is left unclosed stays in the last statement, for it to report. */
export function splitStatements(sql: string): Statement[] {
  const statements: Statement[] = [];
  let current: { start: number; end: number; opening: string; previous: string } | undefined;
  let parentheses = 0;
  let blocks = 0;
  const finish = (): void => {
    if (current) statements.push({ text: sql.slice(current.start, current.end), offset: current.start });
    current = undefined;
  };

  for (const { text, offset } of tokensOf(sql)) {
    if (text === ';' && parentheses === 0 && blocks === 0) {
      finish();
      continue;
    }
    current ??= { start: offset, end: offset, opening: '', previous: '' };
    const token = text.length > 'procedure'.length ? '' : text.toLowerCase();
    if (token === '(') parentheses++;
    else if (token === ')') parentheses = Math.max(0, parentheses - 1);
    else if (parentheses === 0 && ROUTINE.test(current.opening)) blocks += blockChange(current.previous, token, blocks);
    if (current.opening.length < 32) current.opening += `${token} `;
    current.previous = token;
    current.end = offset + text.length;
  }
  finish();
  return statements;
}

/** Words, quoted texts and single characters, without blanks and comments. */
export function* tokensOf(sql: string): Generator<Statement> {
  let offset = 0;
  while (offset < sql.length) {
    const skipped = matchEnd(BLANK, sql, offset) ?? commentEnd(sql, offset);
    const end = skipped ?? tokenEnd(sql, offset);
    if (skipped === undefined) yield { text: sql.slice(offset, end), offset };
    offset = end;
  }
}

/** Semicolons inside `begin atomic … end` belong to the routine, where `case` has an `end` as well. */
function blockChange(previous: string, token: string, blocks: number): number {
  if (previous === 'begin' && token === 'atomic') return 1;
  if (blocks === 0 || previous === '.' || previous === 'as') return 0;
  if (token === 'case') return 1;
  return token === 'end' ? -1 : 0;
}

function tokenEnd(sql: string, start: number): number {
  const first = sql.charAt(start);
  if (first === "'" || first === '"') return endOf(first, sql, start + 1);
  if ((first === 'e' || first === 'E') && sql[start + 1] === "'") return escapeStringEnd(sql, start + 2);
  if (sql.startsWith('/*', start)) return sql.length;
  const tagEnd = matchEnd(DOLLAR_TAG, sql, start);
  if (tagEnd !== undefined) return endOf(sql.slice(start, tagEnd), sql, tagEnd);
  return matchEnd(WORD, sql, start) ?? start + 1;
}

function escapeStringEnd(sql: string, from: number): number {
  let index = from;
  while (index < sql.length) {
    const character = sql[index++];
    if (character === '\\') index++;
    if (character !== "'") continue;
    const next = matchEnd(STRING_CONTINUATION, sql, index);
    if (next === undefined) return index;
    index = next;
  }
  return sql.length;
}

function commentEnd(sql: string, start: number): number | undefined {
  if (!sql.startsWith('/*', start)) return undefined;
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  let depth = 0;
  for (let mark = marks.exec(sql); mark; mark = marks.exec(sql)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return undefined;
}

function endOf(closing: string, sql: string, from: number): number {
  const index = sql.indexOf(closing, from);
  return index < 0 ? sql.length : index + closing.length;
}

function matchEnd(pattern: RegExp, sql: string, at: number): number | undefined {
  pattern.lastIndex = at;
  return pattern.test(sql) ? pattern.lastIndex : undefined;
}
