import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import type { Json } from './cloud-assembly.js';

const MOST_HEAD_BYTES = 10_240;
const MOST_EVENT_BYTES = 6 * 1024 * 1024;
const TIMEOUT_MS = 30_000;

const resultSchema = z.strictObject({
  statusCode: z.int(),
  headers: z.record(z.string(), z.string()).default({}),
  cookies: z.array(z.string()).default([]),
  body: z.string().default(''),
  isBase64Encoded: z.boolean().default(false),
});

type Invoke = (event: Json) => Promise<unknown>;

/** An HTTP API on a loopback port, whose default route sends payload format 2.0 to `api.invoke`. */
export async function startHttpApi() {
  const api = {
    url: '',
    invoke: (() => Promise.reject(new Error('The API has no route'))) as Invoke,
    /** Why the API itself answered, in place of the function. */
    refusals: [] as string[],
  };
  const server = createServer({ maxHeaderSize: 100_000 }, async (request, response) => {
    const refuse = (status: number, why: string) => {
      if (response.headersSent) return;
      api.refusals.push(why);
      response.writeHead(status, { 'content-type': 'application/json' }).end('{"message":"Internal Server Error"}');
    };
    if (Buffer.byteLength(`${request.method} ${request.url} ${request.rawHeaders.join(': ')}`) > MOST_HEAD_BYTES) {
      return refuse(431, 'The request line and headers are too long');
    }
    const timer = setTimeout(() => refuse(503, 'The function took too long'), TIMEOUT_MS);
    try {
      const event = eventOf(request, await buffer(request));
      if (Buffer.byteLength(JSON.stringify(event)) > MOST_EVENT_BYTES) return refuse(413, 'The body is too large');
      const { statusCode, headers, cookies, body, isBase64Encoded } = resultSchema.parse(await api.invoke(event));
      response
        .writeHead(statusCode, { ...headers, ...(cookies.length > 0 && { 'set-cookie': cookies }) })
        .end(Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8'));
    } catch (error) {
      refuse(500, `${error}`);
    } finally {
      clearTimeout(timer);
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  api.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return api;
}

/** As captures of the real service show, it decodes the path, and cuts it at a question mark that was encoded. */
function eventOf({ url = '', method, headersDistinct }: IncomingMessage, body: Buffer) {
  const [, encoded = '', rawQueryString = ''] = /^([^?]*)\??(.*)$/.exec(url) ?? [];
  const [rawPath] = decodeURIComponent(encoded).split('?');
  const { cookie, ...others } = headersDistinct;
  const headers = Object.fromEntries(
    Object.entries(others).map(([name, values]) => [name, Buffer.from(`${values}`, 'latin1').toString()]),
  );
  const isBase64Encoded = body.length > 0 && !/^(text\/|application\/json)/.test(headers['content-type'] ?? '');
  return {
    version: '2.0',
    routeKey: '$default',
    rawPath,
    rawQueryString,
    ...(cookie && { cookies: cookie.flatMap((line) => line.split('; ')) }),
    headers,
    requestContext: { domainName: headers.host, stage: '$default', http: { method, path: rawPath } },
    ...(body.length > 0 && { body: body.toString(isBase64Encoded ? 'base64' : 'utf8') }),
    isBase64Encoded,
  };
}
