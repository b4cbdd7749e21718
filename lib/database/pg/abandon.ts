import { once } from 'node:events';
import { connect } from 'node:net';
import { z } from 'zod';
import type { Database } from '../database.js';
import type { LockPolicy } from '../lock-policy.js';
import { type Lease, wireDatabase } from '../wire-database.js';
import { pooledConnections } from './database.js';
import type { PgTarget } from './target.js';

const CANCEL_REQUEST = 80877102;

const backendSchema = z.object({ host: z.string(), port: z.number(), processID: z.number(), secretKey: z.number() });

/** Not every server notices that a client has died. `abandon` cancels those, and lets no more start. */
export function openAbandonablePg(
  target: PgTarget,
  locks?: LockPolicy,
  onConnected?: () => void,
): { database: Database; abandon: () => Promise<void> } {
  const connections = pooledConnections(target, {});
  const busy = new Set<Lease>();
  let hasConnected = false;

  async function lease(): Promise<Lease> {
    const leased = await connections.lease();
    if (!hasConnected) onConnected?.();
    hasConnected = true;
    busy.add(leased);
    return {
      ...leased,
      release: () => {
        busy.delete(leased);
        return leased.release();
      },
    };
  }

  return {
    database: wireDatabase('pg', { ...connections, lease }, locks),
    async abandon() {
      void connections.close();
      await Promise.allSettled([...busy].map(cancelStatement));
    },
  };
}

/** By the protocol's own request, since behind a pooler the process id would mean nothing to pg_cancel_backend. */
async function cancelStatement({ client }: Lease): Promise<void> {
  const { host, port, processID, secretKey } = backendSchema.parse(client);
  const request = Buffer.alloc(16);
  for (const [index, word] of [request.length, CANCEL_REQUEST, processID, secretKey].entries()) {
    request.writeInt32BE(word, index * 4);
  }
  const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
  socket.write(request);
  await once(socket.resume(), 'close');
}
