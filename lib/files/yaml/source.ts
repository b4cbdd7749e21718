import { CST, Lexer, Parser } from 'yaml';

const QUOTED = /"(?:[^"\\]|\\[\s\S])*"|'(?:[^']|'')*'/;
const WHOLLY_QUOTED = new RegExp(`^(?:${QUOTED.source})$`);
const FLOW_PART = new RegExp(`(?<![\\w])(?:${QUOTED.source})|(?<=\\s)#.*|[[\\]{}]`, 'g');
const MAX_RESCANNED_CHARACTERS = 16 * 1024 * 1024;

/** The offset at which nesting passes `limit`. Composing a far deeper document can abort the process. */
export function findExcessNesting(source: string, limit: number): number | undefined {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(source)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > limit) return parser.offset;
  }
  return undefined;
}

/**
 * PyYAML lets a quoted text or a [list] continue at any indentation, and dbt projects rely on it; the standard does
 * not. Indenting those lines changes neither a value nor a line number.
 */
export function indentContinuations(source: string): string {
  let text = source;
  let lastStart: number | undefined;
  for (let scanned = 0; scanned < MAX_RESCANNED_CHARACTERS; scanned += text.length) {
    const start = findUnderindentedValue(text);
    // A value that is still unreadable after it was indented has another fault.
    if (start === undefined || start === lastStart) break;
    lastStart = start;
    const end = endOfValue(text, start);
    if (end === undefined) break;
    const indent = ' '.repeat(start - text.lastIndexOf('\n', start));
    const indented = text.slice(0, start) + text.slice(start, end).replaceAll('\n', `\n${indent}`) + text.slice(end);
    if (indented.length > 2 * source.length + 65536) break;
    text = indented;
  }
  return text;
}

function findUnderindentedValue(source: string): number | undefined {
  const flowStarts: number[] = [];
  let offset = 0;
  let unquoted = false;
  for (const lexeme of new Lexer().lex(source)) {
    if (lexeme === CST.FLOW_END) return flowStarts[0];
    if (!unquoted) {
      if (lexeme === '[' || lexeme === '{') flowStarts.push(offset);
      else if (lexeme === ']' || lexeme === '}') flowStarts.pop();
      else if (/^["']/.test(lexeme) && !WHOLLY_QUOTED.test(lexeme)) return flowStarts[0] ?? offset;
    }
    unquoted = lexeme === CST.SCALAR;
    if (!unquoted && lexeme !== CST.DOCUMENT) offset += lexeme.length;
  }
  return undefined;
}

function endOfValue(source: string, start: number): number | undefined {
  let depth = 0;
  for (const { 0: part, index } of source.slice(start).matchAll(FLOW_PART)) {
    if (part === '[' || part === '{') depth++;
    if (part === ']' || part === '}') depth--;
    if (depth === 0) return start + index + part.length;
  }
  return undefined;
}
