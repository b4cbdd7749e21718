import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, request as send } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface Caller {
  readonly functionName: string;
  readonly roleArn: string;
  /** Ends its process, as a crash would. */
  kill(): Promise<void>;
}

/** One request of an SDK client. */
export interface AwsCall {
  /** The name that it is signed for, which is IAM's prefix but for CloudWatch's `monitoring`. */
  readonly service: string;
  readonly caller: Caller | undefined;
  readonly method: string;
  /** With its query. */
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface AwsReply {
  readonly status: number;
  readonly headers?: IncomingHttpHeaders;
  readonly body?: string | Buffer;
}

/** Stands between a call and its service. To give nothing is to drop the connection. */
export type Interceptor = (call: AwsCall, pass: () => Promise<AwsReply | undefined>) => Promise<AwsReply | undefined>;

/** One loopback endpoint for every service, which records each call and lets a test disturb it. */
export async function startGateway(
  serve: (call: AwsCall) => Promise<AwsReply | undefined>,
  callerOf?: (accessKey: string) => Caller | undefined,
) {
  const calls: AwsCall[] = [];
  let interceptor: Interceptor | undefined;

  const server = createServer(async (request, response) => {
    try {
      const { headers, method = '', url: path = '' } = request;
      const [accessKey = '', , , service = ''] =
        /Credential=([^,]+)/.exec(headers.authorization ?? '')?.[1]?.split('/') ?? [];
      const call = { service, caller: callerOf?.(accessKey), method, path, headers, body: await buffer(request) };
      calls.push(call);
      const reply = await (interceptor ? interceptor(call, () => serve(call)) : serve(call));
      if (reply) response.writeHead(reply.status, reply.headers).end(reply.body);
      else response.destroy();
    } catch (error) {
      if (!request.socket.destroyed) console.error('The gateway failed:', error);
      response.destroy();
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    /** Replaces the one before. */
    intercept(next: Interceptor | undefined) {
      interceptor = next;
    },
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

/** Gives nothing when the other server drops the connection. */
export function forward(call: AwsCall, to: string): Promise<AwsReply | undefined> {
  const { host: _host, expect: _expect, ...headers } = call.headers;
  return new Promise((resolve) => {
    const request = send(to.replace(/\/$/, '') + call.path, { method: call.method, headers }, (reply) => {
      const { connection: _connection, ...own } = reply.headers;
      buffer(reply).then(
        (body) => resolve({ status: reply.statusCode ?? 500, headers: own, body }),
        () => resolve(undefined),
      );
    });
    request.on('error', () => resolve(undefined)).end(call.body);
  });
}

export function jsonReply(body: unknown): AwsReply {
  return { status: 200, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
}

/** As the services that speak JSON report an error. */
export function errorReply(status: number, name: string, message = name): AwsReply {
  return { status, headers: { 'x-amzn-errortype': name }, body: JSON.stringify({ __type: name, message }) };
}
