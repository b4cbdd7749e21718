import { countNewlines, Lexer, normalizeNewlines, type SourceOptions, type Tag, tagRole } from './lexer.js';
import { syntaxError } from './syntax.js';

/** A top-level named block. Its texts are as written, but for line ends, which are all `\n`. */
export interface Block {
  readonly tag: string;
  readonly name: string;
  readonly line: number;
  /** From the opening tag to the closing one, both included. */
  readonly source: string;
  /** Between the tags, less the whitespace that their `-` signs remove. */
  readonly body: string;
  readonly bodyLine: number;
}

/** Finds the macros and the declared blocks of a file without parsing them. */
export function splitBlocks(
  source: string,
  options: SourceOptions,
  onTagOutside?: (word: string, line: number) => void,
): Block[] {
  const text = normalizeNewlines(source);
  const blocks: Block[] = [];
  const open: Tag[] = [];
  const controls: Tag[] = [];
  const fail = (message: string, { line }: Tag): Error => syntaxError(message, { file: options.file, line });
  const isNamed = (word: string): boolean => word === 'macro' || tagRole(options.tags, word) !== undefined;

  for (const tag of new Lexer(text, options).pieces()) {
    if (tag.kind !== 'block') continue;
    const word = keyword(tag);
    if (isNamed(word)) {
      const [control] = controls;
      if (control)
        throw fail(`a '${word}' block cannot be inside the '${keyword(control)}' on line ${control.line}`, tag);
      if (tag.tokens[1]?.kind !== 'name' && tag.tokens[1]?.kind !== 'int')
        throw fail(`expected a name after '${word}'`, tag);
      open.push(tag);
    } else if (word.startsWith('end') && isNamed(word.slice(3))) {
      const opener = open.pop();
      if (!opener) throw fail(`found '${word}', but no '${word.slice(3)}' block is open`, tag);
      const name = keyword(opener);
      if (word !== `end${name}`)
        throw fail(`expected 'end${name}' for the block on line ${opener.line}, found '${word}'`, tag);
      if (open.length === 0) blocks.push(cut(text, opener, tag));
    } else if (open.length === 0) {
      onTagOutside?.(word, tag.line);
      if (word === 'if' || word === 'for') controls.push(tag);
      if (word === 'endif' || word === 'endfor') controls.pop();
    }
  }
  const unclosed = open[0] ?? controls[0];
  if (!unclosed) return blocks;
  throw fail(`this '${keyword(unclosed)}' block is never closed: expected {% end${keyword(unclosed)} %}`, unclosed);
}

function keyword(tag: Tag): string {
  return tag.tokens[0]?.kind === 'name' ? tag.tokens[0].text : '';
}

function cut(text: string, opener: Tag, closer: Tag): Block {
  const tag = keyword(opener);
  const header = text.slice(opener.start, opener.end);
  const between = text.slice(opener.end, closer.start);
  const rest = header.endsWith('-%}') ? between.trimStart() : between;
  return {
    tag,
    name: /\p{ID_Continue}+/u.exec(header.slice(header.indexOf(tag) + tag.length))?.[0] ?? '',
    line: opener.line,
    source: text.slice(opener.start, closer.end),
    body: text[closer.start + 2] === '-' ? rest.trimEnd() : rest,
    bodyLine: opener.line + countNewlines(text.slice(opener.start, closer.start - rest.length)),
  };
}
