import { z } from 'zod';
import { openDataApi } from '../database/data-api/database.js';
import { AnnalsError } from '../errors.js';
import { jsonOrUndefined } from '../files/text/json.js';
import type { Connections } from '../transfers/connections.js';
import { connectByUrl } from '../transfers/url-connection.js';
import type { DeployedConnection } from './environment.js';
import { factsOf } from './handler.js';
import { clusterNamespace } from './lineage.js';
import { readSecret } from './read-secret.js';

/** As RDS writes a login. */
const loginSchema = z.object({
  host: z.string(),
  port: z.coerce.number().default(5432),
  username: z.string(),
  password: z.string(),
  dbname: z.string().default('postgres'),
});

export function deployedConnections(deployed: Readonly<Record<string, DeployedConnection>>): Connections {
  const named = new Map(Object.entries(deployed));
  return {
    async postgres({ connection }) {
      const found = named.get(connection);
      if (found?.type === 'url') return connectByUrl(connection, await readUrl(connection, found.secretArn));
      if (found?.type === 'data-api')
        return { database: openDataApi(found), namespace: clusterNamespace(found.resourceArn, found.address) };
      throw new AnnalsError(
        'connection_failed',
        `The connection ${connection} is not deployed. Deploy the stack again.`,
      );
    },
    dynamoTableName({ connection, label }) {
      const found = named.get(connection);
      return (found?.type === 'dynamodb' && found.tables.find(([written]) => written === label)?.[1]) || label;
    },
  };
}

/** Read for every transfer, so that a rotated password needs no deployment. */
async function readUrl(connection: string, secretArn: string): Promise<string> {
  const failure = (fault: string): AnnalsError =>
    new AnnalsError('connection_failed', `The secret of the connection ${connection}, ${secretArn}, ${fault}`);
  const text = await readSecret(secretArn).catch((error: unknown) => {
    throw failure(`cannot be read (${factsOf(error).code}).`);
  });
  if (/^\s*postgres(ql)?:\/\//i.test(text)) return text;
  const login = loginSchema.safeParse(jsonOrUndefined(text)).data;
  if (!login) throw failure('must hold a postgres:// URL, or JSON with host, port, username, password and dbname.');
  const [user, password, database] = [login.username, login.password, login.dbname].map(encodeURIComponent);
  return `postgres://${user}:${password}@${login.host}:${login.port}/${database}`;
}
