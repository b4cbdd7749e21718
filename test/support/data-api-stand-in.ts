import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { RDSDataClient } from '@aws-sdk/client-rds-data';
import pg from 'pg';
import { z } from 'zod';
import { pooledConnections } from '../../lib/database/pg/database.js';
import type { Connections } from '../../lib/database/wire-database.js';
import { messageOf } from '../../lib/errors.js';
import { clientConfig, REGION } from './aws.js';
import { databaseError, type ErrorName, invalid, ServiceError } from './data-api/errors.js';
import { type Request, requestSchema } from './data-api/requests.js';
import { type Limits, statementRunner } from './data-api/statements.js';

const MOST_REQUEST_BYTES = 4 * 1024 * 1024;
const operationSchema = z.enum(['Execute', 'BeginTransaction', 'CommitTransaction', 'RollbackTransaction']);

export interface Call extends Request {
  readonly operation: z.infer<typeof operationSchema>;
  /** The name of the error that it got, once it is answered. */
  error?: string;
  replyBytes?: number;
}

export interface Fault {
  /** `before`: the call does not run. `after`: it runs, and its reply is lost. */
  readonly at: 'before' | 'after';
  /** Which calls it hits. By default any. */
  readonly match?: (call: Call) => unknown;
  /** By default once. */
  readonly times?: number;
  /** An error to answer with, `drop` to cut the connection, or something to do at that moment. By default a 500. */
  readonly fault?: ErrorName | 'drop' | ((call: Call) => unknown);
}

export type Backend = { url: string } | { connections: Connections };

export type DataApiStandIn = Awaited<ReturnType<typeof startDataApiStandIn>>;

/** The RDS Data API on a loopback port, over a server's database or an embedded one. */
export async function startDataApiStandIn(backend: Backend) {
  const cluster = {
    resourceArn: `arn:aws:rds:${REGION}:123456789012:cluster:annals`,
    secretArn: `arn:aws:secretsmanager:${REGION}:123456789012:secret:annals-AbCdEf`,
    database: 'analytics',
  };
  const limits: Limits = { timeoutMs: 45_000, transactionIdleMs: 180_000 };
  const connections = 'url' in backend ? pooledConnections(backend, { connections: 30 }) : backend.connections;
  const runner = statementRunner(connections, limits);
  const calls: Call[] = [];
  const faults: (Fault & { left: number })[] = [];
  let sleep = { refusals: 0, made: 0 };

  async function applyFault(at: Fault['at'], call: Call, request: IncomingMessage) {
    const due = faults.find((fault) => fault.at === at && fault.left > 0 && (fault.match?.(call) ?? !fault.match));
    if (!due) return;
    due.left--;
    const { fault = 'InternalServerErrorException' } = due;
    if (typeof fault === 'function') return void (await fault(call));
    if (fault === 'drop') request.socket.destroy();
    throw new ServiceError(fault === 'drop' ? 'InternalServerErrorException' : fault, 'An injected fault');
  }

  function admit({ resourceArn, secretArn, database = cluster.database }: Call) {
    if (resourceArn !== cluster.resourceArn) {
      throw new ServiceError('HttpEndpointNotEnabledException', `HttpEndpoint is not enabled for ${resourceArn}.`);
    }
    if (secretArn !== cluster.secretArn) throw new ServiceError('SecretsErrorException', 'The secret was not found.');
    if (sleep.made < sleep.refusals) {
      throw sleep.made++ % 3 === 0
        ? new ServiceError('DatabaseResumingException', 'The instance is resuming after being auto-paused.')
        : new ServiceError('ThrottlingException', 'There are insufficient resources on the database.');
    }
    if (database !== cluster.database) {
      throw new ServiceError('DatabaseErrorException', `FATAL: database "${database}" does not exist; SQLState: 3D000`);
    }
  }

  function asServiceError(error: unknown) {
    if (error instanceof ServiceError) return error;
    if (error instanceof z.ZodError) return invalid(z.prettifyError(error));
    if (error instanceof pg.DatabaseError) return databaseError(error, calls.length % 2 ? '; ' : '\n  ');
    return new ServiceError('DatabaseUnavailableException', messageOf(error));
  }

  const server = createServer(async (request, response) => {
    let call: Call | undefined;
    let reply: object;
    try {
      const body = await buffer(request);
      if (body.length + request.rawHeaders.join(': ').length > MOST_REQUEST_BYTES) throw invalid('Request too large');
      const operation = operationSchema.parse(request.url?.slice(1));
      const received = { operation, ...requestSchema.parse(JSON.parse(body.toString())) };
      call = received;
      calls.push(call);
      await applyFault('before', call, request);
      admit(call);
      reply = await runner[operation](call).finally(() => applyFault('after', received, request));
    } catch (error) {
      const { name, message, status } = asServiceError(error);
      if (call) call.error = name;
      response.statusCode = status;
      response.setHeader('x-amzn-errortype', name);
      reply = { message };
    }
    const text = JSON.stringify(reply);
    if (call) call.replyBytes = Buffer.byteLength(text);
    response.setHeader('content-type', 'application/json').end(text);
  });
  // An idle connection that the server closed just as the client reused it would be a fault that no test asked for.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = new RDSDataClient(clientConfig(url));

  return {
    url,
    /** What calls must name. Assign to its fields to accept others. */
    cluster,
    /** Points the SDK's default client here. */
    environment: { AWS_ENDPOINT_URL_RDS_DATA: url },
    /** An SDK client for it, with the SDK's usual retries. */
    client,
    /** Assign to its fields to shorten a time-out. */
    limits,
    /** Every well-formed call, in order of arrival. */
    calls,
    openTransactions: runner.openTransactions,
    /** Pauses the cluster, which wakes once it has turned this many calls away, some as throttled. */
    pause(refusals = 2) {
      sleep = { refusals, made: 0 };
    },
    inject(fault: Fault) {
      faults.push({ ...fault, left: fault.times ?? 1 });
    },
    async close() {
      client.destroy();
      server.close().closeAllConnections();
      await runner.close();
    },
  };
}
