import { Option } from 'commander';
import { z } from 'zod';
import { isPlainQuery, statementsOf } from '../../database/caller-statements.js';
import { SqlError } from '../../database/database.js';
import { sessionSettings } from '../../database/settings.js';
import { AnnalsError } from '../../errors.js';
import { type CommandSpec, command } from '../command.js';
import { pagesOutput } from '../pages-output.js';
import { fileOutput } from '../rows-file.js';
import { csvFlags, csvOptions, rowsOutput } from '../rows-output.js';

const READ_ONLY_TRANSACTION = '25006';

export const sqlCommand: CommandSpec = command({
  usage: 'sql <query>',
  summary: 'Query the database, read-only unless --write is given',
  example: 'annals sql "select * from snapshots.orders_snapshot where id = 7"',
  flags: [new Option('--write', 'allow changes, in one transaction'), ...csvFlags()],
  options: csvOptions.safeExtend({ write: z.boolean().default(false) }),
  async run(invocation, [query = ''], { write, ...csv }) {
    const settings = sessionSettings(await invocation.timezone());
    const database = await invocation.database();
    try {
      const [first, second] = statementsOf([query]);
      if (!write && first && !second && isPlainQuery(first)) {
        return await pagesOutput(invocation, database.read(query, { settings }), csv);
      }
      const { columns, rows } = await database.execute([query], { settings, readOnly: !write });
      if (columns.length === 0) return { json: { columns: [], rows: [] }, text: 'Done.' };
      if (csv.out) return await fileOutput(invocation.terminal, [{ columns, rows }], { ...csv, out: csv.out });
      return rowsOutput(
        invocation,
        columns.map(({ name }) => name),
        rows,
        csv,
      );
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      const { sqlState, detail, hint } = error.fields;
      const advice = sqlState === READ_ONLY_TRANSACTION && !write ? 'To change the database, add --write.' : hint;
      throw new AnnalsError(error.code, [error.message, detail, advice].filter(Boolean).join('\n'), { cause: error });
    }
  },
});
