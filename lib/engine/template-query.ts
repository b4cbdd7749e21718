import { SqlError, type Table } from '../database/database.js';
import { splitStatements } from '../database/split-statements.js';
import { AnnalsError } from '../errors.js';
import type { NodeContext } from './context.js';
import { needsNoTransaction } from './user-sql.js';

type QueryContext = Pick<NodeContext, 'database' | 'settings'> & { readonly dryRun?: boolean };

const COMMIT = /^(commit|end)(\s+(work|transaction))?$/i;

/** What `run_query` and `statement` send. It is one transaction, unless it commits midway or needs to be in none. */
export async function runTemplateQuery({ database, settings, dryRun }: QueryContext, script: string): Promise<Table> {
  let result: Table = { columns: [], rows: [] };
  const pending: string[] = [];
  const commit = async (): Promise<void> => {
    if (pending.length > 0) result = await database.execute(pending.splice(0), { settings });
  };
  try {
    for (const { text } of splitStatements(script)) {
      if (COMMIT.test(text)) await commit();
      else if (needsNoTransaction(text)) {
        await commit();
        if (!dryRun) await database.executeAlone(text);
      } else pending.push(text);
    }
    await commit();
    return result;
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    // A plain error gets the template's file and line on its way out.
    const { detail, hint } = error.fields;
    throw new AnnalsError(error.code, [error.message, detail, hint].filter(Boolean).join('\n'), { cause: error });
  }
}
