import type { Context } from 'aws-lambda';
import { sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { Stores } from '../history/session.js';
import type { Entry } from '../ledger/entries.js';
import { listRuns } from '../ledger/runs.js';
import type { Project } from '../project/manifest.js';
import { placesOf, transfersOf } from '../project/transfer.js';
import { openCheckedSession } from '../run/open-session.js';
import { runContext } from '../run/run-context.js';
import { type Connections, openRemote } from '../transfers/connections.js';
import { runTransfer } from '../transfers/run-transfer.js';
import { msUntilHandOver } from './hand-over.js';
import { logger } from './handler.js';
import { PayloadError, parsePayload, transferPayload } from './payloads.js';

export interface TransferDeployment {
  readonly project: Project;
  readonly stores: Stores;
  readonly connections: Connections;
}

const USAGE = 'Send {"command": "transfer", "id": …} to the run function, which calls this one.';

/** Does one transfer of a run that is under way. What its caller chose is read from the ledger, not from the payload. */
export async function serveTransfer(
  { project, stores, connections }: TransferDeployment,
  event: unknown,
  invocation: Context,
): Promise<{ status: Entry['status'] | undefined }> {
  const payload = parsePayload(transferPayload, event, USAGE);
  const node = transfersOf(project.manifest).find(({ name }) => name === payload.transfer);
  const session = await openCheckedSession(project, stores);
  const runs = await listRuns(stores.database, session.scope.id, 2, payload.run);
  const run = runs.find(({ id, status }) => id === payload.run && status === 'running');
  if (!node || !run) throw new PayloadError(`There is no such transfer, or no such run under way. ${USAGE}`);

  const cancel = new AbortController();
  const tooLong = new AnnalsError(
    'transfer_too_long',
    `The transfer ${node.name} does not fit into one invocation of Lambda. Move fewer rows with collect, or run it from the command line.`,
  );
  const timer = setTimeout(() => cancel.abort(tooLong), msUntilHandOver(invocation.getRemainingTimeInMillis()));
  try {
    const flags = { allowMassDelete: run.request.allowMassDelete === true };
    const entry = await runTransfer(
      node,
      await runContext(session, run, flags, { cancel: cancel.signal }),
      connections,
    );
    logger.info('transfer ended', { run: run.id, name: node.name, status: entry?.status, code: entry?.error?.code });
    return { status: entry?.status };
  } finally {
    clearTimeout(timer);
  }
}

/** Reaches the cluster, and logs in at each PostgreSQL connection. That tries its secret, route and certificate. */
export function tryConnections({ project, stores, connections }: TransferDeployment): Promise<unknown>[] {
  const places = transfersOf(project.manifest).flatMap(placesOf);
  const tables = new Map(places.flatMap((place) => (place.kind === 'postgres' ? [[place.connection, place]] : [])));
  const logins = [...tables.values()].map(async (table) => (await openRemote(connections, table)).database.close());
  return [stores.database.query(sql`select 'reached'::text`), ...logins];
}
