import type { Database } from '../database/database.js';
import { describeRelation } from '../database/sql.js';
import { UsageError } from '../errors.js';
import type { Stores } from '../history/session.js';
import { ledgerApprovals } from '../ledger/approvals.js';
import { hasLiveScope, ledgerSchemaFor } from '../ledger/disposable.js';
import { ledgerObjects } from '../ledger/migrate.js';
import { withLedgerIn } from '../ledger/own-ledger.js';
import { canReadRuns } from '../ledger/zones.js';
import type { Manifest, Project, Target } from '../project/manifest.js';
import { noArchive } from '../stores/objects/no-archive.js';

/** The stores that the project's target uses. A disposable one has its own ledger, approvals in that, and no archive. */
export async function storesOfTarget<S extends Pick<Stores, 'database'>>(project: Project, stores: S): Promise<S> {
  if (!project.manifest.target.isDisposable) return stores;
  const database = await databaseOfTarget(project, stores.database);
  return { ...stores, database, archive: noArchive, approvals: ledgerApprovals(database) };
}

export async function databaseOfTarget({ manifest }: Project, database: Database): Promise<Database> {
  if (!manifest.target.isDisposable || database.ledgerSchema !== undefined) return database;
  await refuseLastingScope(manifest, database);
  const redirected = await withLedgerOf(manifest.target, database);
  refuseLedgerNames(manifest, redirected);
  return redirected;
}

/** The same without the checks, for a look at the ledger. */
export async function withLedgerOf({ isDisposable, schema }: Target, database: Database): Promise<Database> {
  return isDisposable ? withLedgerIn(await ledgerSchemaFor(database, schema), database) : database;
}

/** A role that cannot read production's ledger gets past this, and is stopped at each table of history. */
async function refuseLastingScope({ project, target }: Manifest, database: Database): Promise<void> {
  if (!(await canReadRuns(database)) || !(await hasLiveScope(database, { project, targetSchema: target.schema })))
    return;
  throw new UsageError(
    'not_disposable',
    `The target ${target.name} is listed under disposable, but its schema ${target.schema} has lasting history. Give the ` +
      `target a schema of its own, or take it off the list. To end that history on purpose, take it off the list, run ` +
      `annals retire --scope --target ${target.name}, and list it again.`,
  );
}

function refuseLedgerNames({ nodes }: Manifest, { ledgerSchema }: Database): void {
  const taken = ledgerObjects('table|view');
  const node = Object.values(nodes).find(
    ({ relation }) => relation.schema === ledgerSchema && taken.has(relation.name),
  );
  if (!node) return;
  throw new UsageError(
    'reserved_schema',
    `${describeRelation(node.relation)} is also a table of this target's ledger. Give the ${node.kind} ${node.name} an ` +
      `alias, or start with an empty schema and a second one for the ledger, annals_${ledgerSchema}.`,
    { location: { file: node.path } },
  );
}
