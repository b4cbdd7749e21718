/** Between the events of an HTTP API, in payload format 2.0, and the requests and responses of the web's standard. */
import { gzipSync } from 'node:zlib';
import type { APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import { z } from 'zod';
import { PayloadError } from './payloads.js';

/** Lambda returns at most 6 MiB. Base64 adds a third to the body, and the headers need some room. */
const MOST_BODY_BYTES = 4_600_000;
const SMALLEST_COMPRESSED_BYTES = 1_000;

const eventSchema = z.object({
  version: z.literal('2.0'),
  rawPath: z.string().startsWith('/'),
  rawQueryString: z.string().default(''),
  headers: z.record(z.string(), z.string()).default({}),
  cookies: z.array(z.string()).default([]),
  requestContext: z.object({ http: z.object({ method: z.string() }) }),
  body: z.string().optional(),
  isBase64Encoded: z.boolean().default(false),
});

export function requestOf(event: unknown, origin: string): Request {
  const given = eventSchema.safeParse(event).data;
  if (!given) throw new PayloadError('This function serves only its HTTP API.');
  const { method } = given.requestContext.http;
  // Despite its name, `rawPath` arrives decoded.
  const path = given.rawPath.split('/').map(encodeURIComponent).join('/');
  // The event has headers as Unicode, and `Headers` takes only bytes.
  const headers = Object.entries({ ...given.headers, cookie: given.cookies.join('; ') }).map(
    ([name, value]): [string, string] => [name, Buffer.from(value).toString('latin1')],
  );
  const hasBody = given.body !== undefined && !['GET', 'HEAD'].includes(method);
  return new Request(origin + path + (given.rawQueryString && `?${given.rawQueryString}`), {
    method,
    headers,
    body: hasBody ? Buffer.from(given.body ?? '', given.isBase64Encoded ? 'base64' : 'utf8') : null,
  });
}

/** Gives nothing if the response is too large to return. An HTTP API compresses nothing by itself. */
export async function resultOf(
  request: Request,
  response: Response,
): Promise<APIGatewayProxyStructuredResultV2 | undefined> {
  const { 'set-cookie': _cookies, 'content-length': _length, ...headers } = Object.fromEntries(response.headers);
  const bytes = Buffer.from(await response.arrayBuffer());
  const compresses =
    bytes.length >= SMALLEST_COMPRESSED_BYTES &&
    /^text\//.test(headers['content-type'] ?? '') &&
    /\bgzip\b/.test(request.headers.get('accept-encoding') ?? '');
  const body = compresses ? gzipSync(bytes) : bytes;
  if (body.length > MOST_BODY_BYTES) return undefined;
  return {
    statusCode: response.status,
    headers: { ...headers, ...(compresses && { 'content-encoding': 'gzip' }) },
    cookies: response.headers.getSetCookie(),
    body: body.toString('base64'),
    isBase64Encoded: true,
  };
}
