import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { messageOf, systemErrorCode, UsageError } from '../../errors.js';
import type { ConsoleRouter } from './router.js';

/** How long requests that are under way get to finish. */
const GRACE_MS = 1000;

export interface Listener {
  readonly origin: string;
  close(): Promise<void>;
}

/** `routerAt` is given the origin, whose port may be known only then. */
export async function listen(
  { host, port }: { readonly host: string; readonly port: number },
  routerAt: (origin: string) => ConsoleRouter,
): Promise<Listener> {
  const server = createServer().listen(port, host);
  await once(server, 'listening').catch((error: unknown) => {
    throw new UsageError(
      'bad_usage',
      systemErrorCode(error) === 'EADDRINUSE'
        ? `Port ${port} is in use. Choose another with --port, or any free one with --port 0.`
        : `Cannot listen on ${host}, port ${port}: ${messageOf(error)}. Check --host and --port.`,
    );
  });
  const { origin } = new URL(`http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`);
  server.on('request', getRequestListener(routerAt(origin), { overrideGlobalObjects: false }));
  return {
    origin,
    async close() {
      const timer = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(timer);
    },
  };
}
