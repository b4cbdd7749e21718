import type { TransferRunner } from '../engine/context.js';
import { AnnalsError } from '../errors.js';
import type { Env } from '../files/text/secrets.js';
import type { Connections } from './connections.js';

/** Runs transfers in this process, with the URLs that `env` holds. Nothing is loaded until there is one to run. */
export function localTransfers(env: Env): TransferRunner {
  const connections: Connections = {
    async postgres({ connection, urlEnv }) {
      const url = Object.hasOwn(env, urlEnv) ? env[urlEnv] : undefined;
      if (url) return (await import('./url-connection.js')).connectByUrl(connection, url);
      throw new AnnalsError(
        'connection_failed',
        `The connection ${connection} needs its URL in the environment variable ${urlEnv}, which is not set.`,
      );
    },
    dynamoTableName: ({ label }) => label,
  };
  return async (node, context) => (await import('./run-transfer.js')).runTransfer(node, context, connections);
}
