import { foldIdentifier } from '../database/fold-identifier.js';
import { quoteIdent } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';

const NAME = String.raw`(?:"(?:[^"]|"")+"|[\p{L}_][\p{L}\p{N}_$]*)`;
const ONE_NAME = new RegExp(`^${NAME}$`, 'u');
const TOKEN = new RegExp(`'(?:[^']|'')*'|${NAME}`, 'gu');
const ALIAS = new RegExp(String.raw`\s+as\s+${NAME}$`, 'iu');
const VALUE_KEYWORD = /^(current_(date|timestamp)|localtimestamp|true|false|null)$/i;

interface Named {
  readonly name: string;
}

/** A configured expression without the alias that dbt tolerates. */
export function withoutAlias(written: string): string {
  return written.trim().replace(ALIAS, '');
}

export function isColumnName(written: string): boolean {
  return ONE_NAME.test(written) && !VALUE_KEYWORD.test(written);
}

/** The column that a name in SQL means. `Symbol` also finds "Symbol" when there is no `symbol`. */
export function findColumn<C extends Named>(written: string, columns: readonly C[]): C | undefined {
  const exactly = (name: string): C | undefined => columns.find((column) => column.name === name);
  return exactly(foldIdentifier(written)) ?? exactly(written);
}

export function requireColumn<C extends Named>(
  written: string,
  columns: readonly C[],
  setting: string,
  file: string,
): C {
  const column = findColumn(written, columns);
  if (column) return column;
  const names = columns.map(({ name }) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : quoteIdent(name)));
  throw new AnnalsError(
    'unknown_column',
    `${setting} names ${written}, which the query does not return.${didYouMean(written, names)} It has: ${names.join(', ')}.`,
    { location: { file } },
  );
}

/** The columns whose names stand in an expression. */
export function columnsIn<C extends Named>(expression: string, columns: readonly C[]): C[] {
  const names = new Set(expression.match(TOKEN)?.map(foldIdentifier));
  return columns.filter(({ name }) => names.has(name));
}
