import { SqlError, type Table } from '../database/database.js';
import { splitStatements } from '../database/split-statements.js';
import { AnnalsError } from '../errors.js';
import { isText } from '../history/column-types.js';
import { hasMarker } from '../project/secrets/markers.js';
import { type Secrets, secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import type { TemplateSession } from './template-session.js';
import { needsNoTransaction } from './user-sql.js';

type QueryContext = Pick<NodeContext, 'project' | 'database' | 'settings'> & { readonly dryRun?: boolean };

const COMMIT = /^(commit|end)(\s+(work|transaction))?$/i;

/**
 * What `run_query` and `statement` send. It is one transaction, unless it commits midway or needs to be in none.
 * Without a `session`, nothing lasts until the next one.
 */
export async function runTemplateQuery(
  context: QueryContext,
  script: string,
  session?: TemplateSession,
): Promise<Table> {
  const { database, settings, dryRun } = context;
  const secrets = secretsOf(context.project);
  let result: Table = { columns: [], rows: [] };
  const pending: string[] = [];
  const commit = async (): Promise<void> => {
    const statements = pending.splice(0);
    if (statements.length === 0) return;
    result = await (session?.execute(database, statements, { settings, secrets }) ??
      database.execute(statements, { settings }));
  };
  try {
    for (const { text } of splitStatements(await secrets.reveal(script))) {
      if (COMMIT.test(text)) await commit();
      else if (needsNoTransaction(text)) {
        await commit();
        if (!dryRun) await database.executeAlone(text);
      } else pending.push(text);
    }
    await commit();
    return hasMarker(script) ? withMarkers(result, secrets) : result;
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    // A plain error gets the template's file and line on its way out.
    const { detail, hint } = error.fields;
    throw new AnnalsError(error.code, secrets.hide([error.message, detail, hint].filter(Boolean).join('\n')), {
      cause: error,
    });
  }
}

/** A query that was given a secret may give it back, and the template would print it into SQL that is stored. */
function withMarkers({ columns, rows }: Table, secrets: Secrets): Table {
  const holdsText = columns.map(({ type }) => isText(type));
  const marked = rows.map((row) => row.map((cell, at) => (cell && holdsText[at] ? secrets.withMarkers(cell) : cell)));
  return { columns, rows: marked };
}
