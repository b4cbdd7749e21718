/** Runs the statements of `annals sql --write`, and counts the rows that they change. */
import { type CallerStatement, statementsOf } from '../database/caller-statements.js';
import type { Database, OpenTransaction, Settings, Table } from '../database/database.js';
import { tokensOf } from '../database/split-statements.js';
import { sql } from '../database/sql.js';

export const CHANGE_WORDS = { insert: 'Inserted', update: 'Updated', delete: 'Deleted', merge: 'Merged' } as const;

export interface Change {
  readonly command: keyof typeof CHANGE_WORDS;
  readonly rowCount: number;
}

/** In one transaction. `result` is that of the last statement. */
export function runChanging(
  database: Database,
  script: string,
  settings: Settings,
): Promise<{ result: Table; changes: Change[] }> {
  const statements = statementsOf([script]);
  return database.transact(
    async (transaction) => {
      const changes: Change[] = [];
      let result: Table = { columns: [], rows: [] };
      for (const statement of statements) {
        const command = commandToCount(statement);
        if (command) changes.push({ command, rowCount: await countChanged(transaction, statement) });
        result = command ? { columns: [], rows: [] } : await transaction.execute(statement.text);
      }
      return { result, changes };
    },
    { settings },
  );
}

/** Nothing for a statement with `returning`, whose rows are its answer. */
function commandToCount({ text }: CallerStatement): Change['command'] | undefined {
  const words: string[] = [];
  let depth = 0;
  for (const token of tokensOf(text)) {
    if (token.text === '(') depth++;
    else if (token.text === ')') depth--;
    else if (depth === 0) words.push(token.text.toLowerCase());
  }
  // After `with`, a word that `as` follows is the name of a subquery.
  const command = words.find((word, index) => (word === 'select' || isChange(word)) && words[index + 1] !== 'as');
  if (words[0] !== 'with' && words[0] !== command) return undefined;
  return isChange(command) && !words.includes('returning') ? command : undefined;
}

function isChange(word: string | undefined): word is Change['command'] {
  return word !== undefined && Object.hasOwn(CHANGE_WORDS, word);
}

/** Through PL/pgSQL, which gives the count in the same way on every driver. */
async function countChanged(transaction: OpenTransaction, { text }: CallerStatement): Promise<number> {
  const block = sql`
    declare changed bigint;
    begin
      execute ${text};
      get diagnostics changed = row_count;
      perform set_config('annals.changed_rows', changed::text, true);
    end`;
  await transaction.execute(sql`do ${block.text}`.text);
  const [[count] = []] = await transaction.query(sql`select current_setting('annals.changed_rows')`);
  return Number(count);
}
