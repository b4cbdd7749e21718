import { userInfo } from 'node:os';
import type { Database } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Session } from '../history/session.js';
import { emptiedModels } from '../ledger/empty.js';
import type { Run } from '../ledger/runs.js';
import type { RunControls, RunRequest } from './request.js';

export interface RunFlags
  extends Pick<RunRequest, 'fullRefresh' | 'allowMassDelete' | 'dryRun' | 'empty' | 'eventTime' | 'retry'> {
  /** The ids of the nodes that are scheduled. */
  readonly selected?: readonly string[];
}

export async function runContext(
  session: Session,
  run: Run,
  flags: RunFlags,
  controls: RunControls,
): Promise<NodeContext> {
  return {
    ...session,
    run,
    databaseName: await databaseName(session.database),
    settings: sessionSettings(session.project.manifest.timezone),
    selected: flags.selected ?? [],
    fullRefresh: flags.fullRefresh ?? false,
    allowMassDelete: flags.allowMassDelete ?? false,
    empty: flags.empty ?? false,
    emptiedModels: await emptiedModels(session.database, session.scope.id),
    eventTime: flags.eventTime,
    retry: flags.retry,
    dryRun: flags.dryRun ?? false,
    cancel: controls.cancel,
    handOver: controls.handOver,
    log: controls.log ?? (() => undefined),
    compiled: controls.compiled ?? new Map(),
    transfer: controls.transfer,
    onPlan: controls.onPlan,
  };
}

export async function databaseName(database: Database): Promise<string> {
  const rows = await database.query(sql`select current_database()::text`);
  return rows[0]?.[0] ?? '';
}

export function localUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no name.
    return 'unknown';
  }
}
