import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import type { Database } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type NodeHost, renderHost } from '../engine/render-host.js';
import type { Session } from '../history/session.js';
import { migrate } from '../ledger/migrate.js';
import type { Run } from '../ledger/runs.js';
import type { Project } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { databaseOfTarget } from './disposable-stores.js';
import type { RunControls, RunRequest } from './request.js';
import { withScopeZone } from './scope-zone.js';

export interface RunFlags extends Pick<RunRequest, 'fullRefresh' | 'allowMassDelete' | 'dryRun'> {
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
    dryRun: flags.dryRun ?? false,
    cancel: controls.cancel,
    handOver: controls.handOver,
    log: controls.log ?? (() => undefined),
    transfer: controls.transfer,
    onPlan: controls.onPlan,
  };
}

/** The database for templates that no run records, as under `compile`. */
export async function hostOutsideRun(
  project: Project,
  connected: Database,
  options: Pick<NodeContext, 'fullRefresh' | 'log'> & { readonly command: string; readonly at: string | undefined },
): Promise<NodeHost> {
  const database = await databaseOfTarget(project, connected);
  await migrate(database);
  const { manifest } = await withScopeZone(project, database);
  const [now] = await database.query(sql`select annals.iso(coalesce(${options.at ?? null}::timestamptz, now()))`);
  const host = renderHost({
    ...options,
    project,
    database,
    databaseName: await databaseName(database),
    settings: sessionSettings(manifest.timezone),
    selected: [],
    run: { id: randomUUID(), clock: now?.[0] ?? '', command: options.command },
  });
  return {
    ...host,
    log: (message, level) => (level === 'debug' ? undefined : options.log(secretsOf(project).hide(message))),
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
