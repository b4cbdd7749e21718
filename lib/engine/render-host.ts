import type { Column, Database } from '../database/database.js';
import { qualified, type Relation } from '../database/sql.js';
import { isOwnColumn } from '../ledger/batches.js';
import { describeRelationNow, type Target } from '../ledger/describe.js';
import { type DataMap, toData } from '../project/data.js';
import type { RenderHost } from '../project/rendering.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import { runTemplateQuery } from './template-query.js';
import { TemplateSession } from './template-session.js';
import type { UserStatement } from './user-sql.js';
import { withVisibleColumns } from './visible-columns.js';

export type HostContext = Pick<
  NodeContext,
  'project' | 'database' | 'databaseName' | 'settings' | 'selected' | 'fullRefresh' | 'log'
> &
  Partial<Pick<NodeContext, 'compiled' | 'empty'>> & {
    readonly run: Pick<NodeContext['run'], 'id' | 'clock' | 'command'> & Partial<Pick<NodeContext['run'], 'request'>>;
  };

export interface NodeHost extends RenderHost {
  /** What the templates warned of. */
  readonly warnings: readonly string[];
  /** A query as it is sent: without annals' own columns in the rows that it reads. */
  toSend(query: UserStatement): Promise<UserStatement>;
  /** Forgets what it has seen of the database. */
  forget(): void;
  /** During `render`, templates ask this database, which stands for an open transaction that has their session. */
  within<Result>(transaction: Database, render: () => Promise<Result>): Promise<Result>;
  /** Whether a template was told that the relation is of another kind than this. */
  reportedOtherKind(relation: Relation, kind: Target['kind']): boolean;
}

/** The database as one node's templates see it. `plannedColumns` are those of a relation that a plan stands in for. */
export function renderHost(
  context: HostContext,
  plannedColumns?: (relation: Relation) => readonly Column[] | undefined,
): NodeHost {
  const { database, run } = context;
  const secrets = secretsOf(context.project);
  const seen = new Map<string, Target>();
  const warnings: string[] = [];
  let session = new TemplateSession(run.id);
  let open: Database | undefined;
  const look = async (relation: Relation): Promise<Target> => {
    const target = seen.get(qualified(relation).text) ?? (await describeRelationNow(open ?? database, relation));
    seen.set(qualified(relation).text, target);
    return target;
  };
  const columnsOf = async (relation: Relation): Promise<readonly Column[]> =>
    plannedColumns?.(relation) ?? (await look(relation)).columns;
  const toSend = (query: UserStatement): Promise<UserStatement> =>
    withVisibleColumns(context.project.manifest, query, columnsOf);
  return {
    database: context.databaseName,
    runId: run.id,
    clock: run.clock,
    command: run.command.replace(/^source /, ''),
    fullRefresh: context.fullRefresh,
    args: argsOf(context),
    empty: context.empty,
    selected: context.selected,
    secrets,
    warnings,
    toSend,
    runQuery: async (query) => {
      const { sql } = await toSend({ sql: query, locate: () => ({ file: '' }) });
      seen.clear();
      return open ? runTemplateQuery({ ...context, database: open }, sql) : runTemplateQuery(context, sql, session);
    },
    session: {
      start: () => {
        session = new TemplateSession(run.id);
      },
      setup: () => (open ? [] : session.setup),
    },
    columnsOf: async (relation) => (await columnsOf(relation)).filter((column) => !isOwnColumn(column)),
    kindOf: async (relation) => {
      const { kind } = await look(relation);
      return kind === 'other' ? 'table' : (kind ?? undefined);
    },
    onCompiled: (id, query) => context.compiled?.set(id, query),
    log: (message, level) => {
      if (level === 'warn') warnings.push(secrets.hide(message));
      else if (level === 'info') context.log(secrets.hide(message));
    },
    forget: () => seen.clear(),
    async within(transaction, render) {
      open = transaction;
      seen.clear();
      try {
        return await render();
      } finally {
        open = undefined;
      }
    },
    reportedOtherKind: (relation, kind) => {
      const told = seen.get(qualified(relation).text);
      return told !== undefined && told.kind !== kind;
    },
  };
}

/** A deployed run has no command line, so its selection comes from its record. */
function argsOf({ project, run: { request } }: HostContext): DataMap {
  const selection = request?.select && project.manifest.args?.which === undefined;
  const asked = selection ? { select: toData(request.select), exclude: toData(request.exclude ?? []) } : undefined;
  return { project_dir: project.root, ...asked };
}
