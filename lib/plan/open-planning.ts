import { randomUUID } from 'node:crypto';
import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import { UsageError } from '../errors.js';
import { ledgerApprovals } from '../ledger/approvals.js';
import { mayReadHashes } from '../ledger/erased-keys.js';
import { hasWholeErasures } from '../ledger/later-erasures.js';
import { hasLedger, pendingMigrations } from '../ledger/migrate.js';
import type { Run } from '../ledger/runs.js';
import { findScope } from '../ledger/scopes.js';
import type { Project } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { databaseOfTarget } from '../run/disposable-stores.js';
import { nothingRecorded, scopeNameOf } from '../run/open-session.js';
import { localUser, runContext } from '../run/run-context.js';
import { withScopeZone } from '../run/scope-zone.js';
import { noArchive } from '../stores/objects/no-archive.js';
import type { Planning } from './logic.js';
import { PlannedRelations } from './planned-relations.js';

export interface PlanningOptions {
  /** Plan a build that rebuilds incremental models and seeds. */
  readonly fullRefresh?: boolean | undefined;
  /** The clock, in ISO 8601. Default: the database's. */
  readonly at?: string | undefined;
  /** What templates print. */
  readonly log?: ((message: string) => void) | undefined;
}

/** Unlike every other command, it does not migrate the ledger: the release under review may never be deployed. */
export async function openPlanning(given: Project, connected: Database, options: PlanningOptions): Promise<Planning> {
  const database = await databaseOfTarget(given, connected);
  const name = scopeNameOf(given);
  if (!(await hasLedger(database))) throw nothingRecorded(name);
  if ((await pendingMigrations(database)).length > 0) {
    throw new UsageError(
      'ledger_too_old',
      'An earlier release of annals wrote the ledger, and a plan writes nothing, so it cannot upgrade that. ' +
        'Run another command of this release once, such as annals runs, with the login that builds.',
    );
  }
  const scope = await findScope(database, name);
  if (!scope) throw nothingRecorded(name);

  const [now] = await database.query(sql`select annals.iso(coalesce(${options.at ?? null}::timestamptz, now()))`);
  const [id, clock] = [randomUUID(), now?.[0] ?? ''];
  // Templates must take it for a build, and render what they would then.
  const run: Run = {
    id,
    scopeId: scope.id,
    key: id,
    command: 'build',
    job: null,
    request: {},
    clock,
    pinned: options.at !== undefined,
    caller: localUser(),
    gitCommit: null,
    status: 'running',
    startedAt: clock,
    finishedAt: null,
  };
  const project = await withScopeZone(given, database);
  const session = { database, archive: noArchive, approvals: ledgerApprovals(database), project, scope };
  const flags = { fullRefresh: options.fullRefresh, dryRun: true, selected: Object.keys(project.manifest.nodes) };
  const context = await runContext(session, run, flags, options.log ? { log: options.log } : {});
  const relations = new PlannedRelations({ ...context, secrets: secretsOf(project) });
  if (!(await hasWholeErasures(database, scope.id))) return { context, relations, erased: 'nobody' };
  return { context, relations, erased: (await mayReadHashes(database)) ? 'recognisable' : 'unrecognisable' };
}
