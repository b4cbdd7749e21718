import { splitStatements } from '../database/split-statements.js';
import { raw, type Sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { Template } from '../project/manifest.js';

/** Texts, quoted names and comments come first, so that a placeholder is not looked for inside them. */
const PLACEHOLDER = /'(?:[^']|'')*'|"(?:[^"]|"")*"|--[^\n]*|\/\*[\s\S]*?\*\/|\{(from|to|rows)\}/g;

/** The statements of a transfer's own SQL, with its placeholders filled in. */
export function ownStatements({ text, file, line }: Template, tables: Readonly<Record<string, Sql>>): Sql[] {
  const filled = text.replace(PLACEHOLDER, (found, name: string | undefined) => {
    const table = name === undefined ? raw(found) : tables[name];
    if (table) return table.text;
    const known = Object.keys(tables).map((key) => `{${key}}`);
    throw new AnnalsError('bad_config', `${found} has no meaning in this SQL. Use ${known.join(' or ')}.`, {
      location: { file, line },
    });
  });
  // A statement may end in a comment.
  return splitStatements(filled).map((statement) => raw(`${statement.text}\n`));
}
