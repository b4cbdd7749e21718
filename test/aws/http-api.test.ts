import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { requestOf, resultOf } from '../../lib/aws/http-api.js';
import { startHttpApi } from '../support/http-api.js';

async function serving(answer: (request: Request) => Response | Promise<Response>) {
  const api = await startHttpApi();
  const sizes: number[] = [];
  api.invoke = async (event) => {
    const request = requestOf(event, 'https://console.invalid');
    const result = (await resultOf(request, await answer(request))) ?? { statusCode: 500 };
    sizes.push(JSON.stringify(result).length);
    return result;
  };
  return { url: api.url, sizes };
}

it('passes on a path, a query, cookies and a form as they were sent', async () => {
  const { url } = await serving(async (request) => {
    const seen = [request.url, request.headers.get('cookie'), await request.text()];
    const cookies = ['a=1; Expires=Thu, 01 Jan 2032 00:00:00 GMT', 'b=2'];
    return Response.json(seen, { headers: cookies.map((cookie): [string, string] => ['set-cookie', cookie]) });
  });
  const address = '/periods/M%C3%A4rz%2050%25%20%231?q=a%26b+c';
  const body = new URLSearchParams({ comment: 'Geprüft & 😀' });
  const headers = { cookie: 'a=1; b=2', 'user-agent': Buffer.from('浏览器').toString('latin1') };
  const response = await fetch(url + address, { method: 'POST', headers, body });
  expect(await response.json()).toEqual([`https://console.invalid${address}`, 'a=1; b=2', `${body}`]);
  expect(response.headers.getSetCookie()).toHaveLength(2);
});

it("keeps a reply within Lambda's 6 MiB: text is compressed, bytes stay whole, and more is refused", async () => {
  const bytes = randomBytes(4_700_000);
  const text = '\ufeffé,1\n'.repeat(1_000_000);
  const { url, sizes } = await serving(({ url }) =>
    url.endsWith('text')
      ? new Response(text, { headers: { 'content-type': 'text/csv' } })
      : new Response(bytes.subarray(0, Number(url.split('/').at(-1)))),
  );
  const download = async (path: string) => Buffer.from(await (await fetch(`${url}/${path}`)).arrayBuffer());
  expect((await download('text')).equals(Buffer.from(text))).toBe(true);
  expect((await download('4600000')).equals(bytes.subarray(0, 4_600_000))).toBe(true);
  expect((await fetch(`${url}/4700000`)).status).toBe(500);
  expect(Math.max(...sizes)).toBeLessThan(6 * 1024 * 1024 - 10_240);
});
