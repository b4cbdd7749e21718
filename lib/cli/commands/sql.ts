import { Option } from 'commander';
import { z } from 'zod';
import { isPlainQuery, statementsOf } from '../../database/caller-statements.js';
import { SqlError } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { describeRelation } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { CHANGE_WORDS, runChanging } from '../changing-statements.js';
import { type CommandSpec, command, type Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { pagesOutput } from '../pages-output.js';
import { type CsvOptions, csvFlags, csvOptions } from '../rows-output.js';

const READ_ONLY_TRANSACTION = '25006';
const SYNTAX_ERROR = '42601';
const UNDEFINED_TABLE = '42P01';

export const sqlCommand: CommandSpec = command({
  usage: 'sql <query>',
  summary: 'Query the database, read-only unless --write is given',
  details: `
    QUERY is plain SQL, in which tables need their schema. For ref and source, use annals show --inline. Several
    statements share one transaction, and only the rows of the last are printed. A single select may give any number
    of rows.

    With --write, it prints how many rows each insert, update, delete or merge changed. Tables of history refuse
    updates and deletes all the same. With --stack, a statement has 45 seconds.

    NULL is shown as ∅. --json prints {columns, rows}, where each row is an array of strings and nulls.`,
  example: 'annals sql "select * from snapshots.orders_snapshot where id = 7"',
  flags: [new Option('--write', 'allow changes'), ...csvFlags()],
  options: csvOptions.safeExtend({ write: z.boolean().default(false) }),
  async run(invocation, [query = ''], { write, ...csv }) {
    try {
      return await runSql(invocation, query, write, csv);
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      const advice = (await adviceOn(error, invocation, query, write)) ?? error.fields.hint;
      const lines = [error.message, error.fields.detail, advice];
      throw new AnnalsError(error.code, lines.filter(Boolean).join('\n'), { cause: error });
    }
  },
});

async function runSql(invocation: Invocation, query: string, write: boolean, csv: CsvOptions): Promise<Output> {
  const settings = sessionSettings(await invocation.timezone());
  const database = await invocation.database();
  const [first, second] = statementsOf([query]);
  if (!write && first && !second && isPlainQuery(first)) {
    return pagesOutput(invocation, database.read(query, { settings }), csv);
  }
  const { result, changes } = write
    ? await runChanging(database, query, settings)
    : { result: await database.execute([query], { settings, readOnly: true }), changes: [] };
  const counts = changes.map(({ command, rowCount }) => `${CHANGE_WORDS[command]} ${counted(rowCount, 'row')}.`);
  if (result.columns.length === 0)
    return { json: { columns: [], rows: [], changes }, text: counts.join('\n') || 'Done.' };
  // Stdout is kept for the rows, which may be CSV.
  for (const count of counts) invocation.terminal.err(`${count}\n`);
  return pagesOutput(invocation, [result], csv);
}

async function adviceOn(
  { fields: { sqlState }, message }: SqlError,
  invocation: Invocation,
  query: string,
  write: boolean,
): Promise<string | undefined> {
  if (sqlState === READ_ONLY_TRANSACTION && !write) return 'To change the database, add --write.';
  if (sqlState === SYNTAX_ERROR && /\{[{%]/.test(query) && message.includes('{')) {
    return 'annals sql renders no Jinja. For ref and source, use: annals show --inline QUERY';
  }
  if (sqlState !== UNDEFINED_TABLE) return undefined;
  const project = await invocation.project().catch(() => undefined);
  const relations = Object.values(project?.manifest.nodes ?? {})
    .filter(({ relation }) => message.includes(`"${relation.name}"`))
    .map(({ relation }) => describeRelation(relation));
  return relations.length > 0 ? `Name its schema too: ${relations.join(' or ')}` : undefined;
}
