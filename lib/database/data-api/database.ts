import { RDSDataClient } from '@aws-sdk/client-rds-data';
import { singleStatementOf } from '../caller-statements.js';
import type { Database } from '../database.js';
import { transactionAndDryRunMethods } from '../dry-run.js';
import { type LockOptions, lockPolicy } from '../lock-policy.js';
import { raw } from '../sql.js';
import { type Cluster, dataApiCalls } from './calls.js';
import { WAKING_MS } from './errors.js';
import { KEEP_ALIVE_MS } from './keep-alive.js';
import { beginTransaction } from './transaction.js';

interface DataApiOptions extends Cluster, LockOptions {
  /** By default one made from the environment. A client that is given is not closed. */
  readonly client?: RDSDataClient | undefined;
  /** How long a call waits for a paused cluster. By default two minutes. */
  readonly wakingMs?: number | undefined;
  /** How long an open transaction goes without a call, before one is sent to keep it open. By default 45 seconds. */
  readonly keepAliveMs?: number | undefined;
}

/** The service answers within 45 seconds, so a longer silence is a dead connection. */
const TIMEOUTS = { connectionTimeout: 10_000, requestTimeout: 65_000, throwOnRequestTimeout: true };

/** An Aurora cluster, through the RDS Data API. */
export function openDataApi(options: DataApiOptions): Database {
  const {
    resourceArn,
    secretArn,
    database,
    client: given,
    wakingMs = WAKING_MS,
    keepAliveMs = KEEP_ALIVE_MS,
  } = options;
  const locks = lockPolicy(options);
  const client = given ?? new RDSDataClient({ maxAttempts: 1, requestHandler: TIMEOUTS });
  const calls = dataApiCalls(client, { resourceArn, secretArn, database }, wakingMs);
  const query: Database['query'] = (statement) => calls.run(statement, 'repeatable');
  return {
    driver: 'data-api',
    address: { kind: 'cluster', arn: resourceArn },
    query,
    submit: (statement) => calls.run(statement, 'commits'),
    async executeAlone(text) {
      // A block is a transaction, so this is the one place where the service sees the caller's text.
      const statement = singleStatementOf(text);
      if (statement) await calls.run(raw(statement.text), 'commits');
    },
    ...transactionAndDryRunMethods({
      driver: 'data-api',
      query,
      begin: () => beginTransaction(calls, keepAliveMs),
      locks,
    }),
    async close() {
      if (!given) client.destroy();
    },
  };
}
