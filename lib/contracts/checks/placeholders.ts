import { quoteIdent } from '../../database/sql.js';

const word = (names: string, quote: string): string =>
  String.raw`(?<${quote}>["'\x60]?)\$?\{\s*(?:${names})\s*\}\k<${quote}>`;

const SCHEMA = word('schema', 'schemaQuote');
const TABLE = `(?:${word('schema', 'prefixQuote')}\\s*\\.\\s*)?${word('object|table|model', 'tableQuote')}`;
const COLUMN = word('property|column|field', 'columnQuote');
const PLACEHOLDER = new RegExp(`(?<table>${TABLE})|(?<column>${COLUMN})|${SCHEMA}`, 'g');

export function namesColumn(query: string): boolean {
  return new RegExp(COLUMN).test(query);
}

/** `table` is SQL, and also takes the place of `{schema}.{table}`. Other braces are left alone. */
export function fillPlaceholders(query: string, names: { schema: string; table: string; column?: string }): string {
  return query.replace(PLACEHOLDER, (found, ...rest) => {
    const groups: { table?: string; column?: string } = rest.at(-1);
    if (groups.table !== undefined) return names.table;
    if (groups.column === undefined) return quoteIdent(names.schema);
    return names.column === undefined ? found : quoteIdent(names.column);
  });
}
