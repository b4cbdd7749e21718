import { SqlError } from './database.js';
import { splitStatements, tokensOf } from './split-statements.js';
import { refuseNul } from './sql.js';

/** One statement of SQL that annals did not write. */
export interface CallerStatement {
  readonly text: string;
  /** Turns a position within `text` into one within the caller's script. */
  readonly locate?: (position: number) => number;
}

const BEGIN = /^(begin|start)( work| transaction)?$/;
const COMMIT = /^(commit|end)( work| transaction)?$/;
const CONTROLS_TRANSACTION = /^(begin|start|commit|end|rollback|abort|savepoint|release|prepare transaction)( |$)/;
const WRITING_WORDS = new Set(['insert', 'update', 'delete', 'merge', 'into']);

/** The statements of scripts that share one transaction. A `begin` and a closing `commit` only restate that. */
export function statementsOf(scripts: readonly string[]): CallerStatement[] {
  const statements = scripts.flatMap((script) =>
    splitStatements(refuseNul(script)).map(({ text, offset }) => ({
      text,
      locate: (position: number) => [...script.slice(0, offset)].length + position,
    })),
  );
  return statements.filter(({ text }, index) => {
    const opening = openingOf(text);
    if (BEGIN.test(opening) || (COMMIT.test(opening) && index === statements.length - 1)) return false;
    if (CONTROLS_TRANSACTION.test(opening)) {
      throw unsupported(`"${opening}" cannot run here, because these statements share one transaction. Remove it.`);
    }
    if (opening.startsWith('copy ') && copiesThroughClient(text)) {
      throw unsupported('COPY cannot use STDIN or STDOUT here. Use a seed or a SELECT instead.');
    }
    return true;
  });
}

/** Undefined when the text holds nothing to run. */
export function singleStatementOf(script: string): CallerStatement | undefined {
  const [statement, second] = statementsOf([script]);
  if (second) throw new SqlError('Only one statement can run here, but there are several.', { sqlState: '42601' });
  return statement;
}

/** True only if the statement can serve as a subquery or a cursor. Some that could are missed. */
export function isPlainQuery({ text }: CallerStatement): boolean {
  if (!/^(select|values|table|with|\()( |$)/.test(openingOf(text))) return false;
  for (const token of tokensOf(text)) if (WRITING_WORDS.has(token.text.toLowerCase())) return false;
  return true;
}

function openingOf(text: string): string {
  const words: string[] = [];
  for (const token of tokensOf(text)) if (words.push(token.text.toLowerCase()) === 3) break;
  return words.join(' ');
}

function copiesThroughClient(text: string): boolean {
  const tokens = Array.from(tokensOf(text), (token) => token.text.toLowerCase());
  return tokens.some((token, index) => /^(from|to) std(in|out)$/.test(`${token} ${tokens[index + 1]}`));
}

function unsupported(message: string): SqlError {
  return new SqlError(message, { sqlState: '0A000' });
}
