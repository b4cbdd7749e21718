import { randomUUID } from 'node:crypto';
import type { Database } from '../database/database.js';
import { sessionSettings } from '../database/settings.js';
import { sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import { type HostContext, type NodeHost, renderHost } from '../engine/render-host.js';
import { migrate } from '../ledger/migrate.js';
import { forgetTemporary } from '../ledger/temporary-objects.js';
import type { Project } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { databaseOfTarget } from './disposable-stores.js';
import { databaseName } from './run-context.js';
import { withScopeZone } from './scope-zone.js';

export interface HostOutsideRun extends NodeHost {
  readonly context: HostContext;
  /** Drops the temporary tables that its templates made. */
  end(): Promise<void>;
}

/** The database for templates that no run records, as under `compile`. */
export async function hostOutsideRun(
  project: Project,
  connected: Database,
  options: Pick<NodeContext, 'fullRefresh' | 'log'> & {
    readonly empty?: boolean;
    readonly command: string;
    readonly at: string | undefined;
  },
): Promise<HostOutsideRun> {
  const database = await databaseOfTarget(project, connected);
  await migrate(database);
  const { manifest } = await withScopeZone(project, database);
  const [now] = await database.query(sql`select annals.iso(coalesce(${options.at ?? null}::timestamptz, now()))`);
  const context = {
    ...options,
    project,
    database,
    databaseName: await databaseName(database),
    settings: sessionSettings(manifest.timezone),
    selected: [],
    run: { id: randomUUID(), clock: now?.[0] ?? '', command: options.command },
  };
  return {
    ...renderHost(context),
    context,
    end: async () => void (await database.query(forgetTemporary(context.run.id))),
    log: (message, level) => (level === 'debug' ? undefined : options.log(secretsOf(project).hide(message))),
  };
}
