import { isPlainQuery } from '../database/caller-statements.js';
import type { Database } from '../database/database.js';
import { splitStatements } from '../database/split-statements.js';
import { type NodeHost, renderHost } from '../engine/render-host.js';
import { runTemplateQuery } from '../engine/template-query.js';
import type { Planning } from './logic.js';

/** The database as templates see it in a plan: with the planned relations, and closed to writes. */
export function planningHost({ context, relations }: Planning): NodeHost {
  const host = renderHost(context, (relation) => relations.find(relation)?.columns);
  const database: Database = {
    ...context.database,
    execute: (scripts, options) => context.database.execute(scripts, { ...options, readOnly: true }),
  };
  return {
    ...host,
    runQuery: async (script) => {
      const { sql } = await host.toSend({ sql: script, locate: () => ({ file: '' }) });
      const statements = splitStatements(sql).map((one) => (isPlainQuery(one) ? relations.over(one.text) : one.text));
      return runTemplateQuery({ ...context, database }, statements.join('\n;\n'));
    },
    kindOf: async (relation) => (await host.kindOf(relation)) ?? (relations.find(relation) && 'table'),
  };
}
