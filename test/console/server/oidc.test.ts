import { expect, onTestFinished, test, vi } from 'vitest';
import { personOf } from '../../../lib/console/server/claims.js';
import { oidcSignIn } from '../../../lib/console/server/oidc.js';
import { consoleRouter } from '../../../lib/console/server/router.js';
import { readOidcSettings } from '../../../lib/console/server/settings.js';
import { DatabaseWakingError } from '../../../lib/database/database.js';
import type { Project } from '../../../lib/project/manifest.js';
import { startIssuer } from '../../support/oidc-provider.js';
import { fetchOnLoopback, visitor } from '../../support/visitor.js';

const PUBLIC = 'https://annals.example';
const LEAST = { ANNALS_CONSOLE_ISSUER: 'https://login.example', ANNALS_CONSOLE_CLIENT_ID: 'annals' };

/** A console behind a proxy that ends TLS and changes the host. Whoever gets in meets a cluster that never wakes. */
async function proxiedConsole(env: Record<string, string> = {}) {
  const issuer = await startIssuer();
  issuer.register(PUBLIC);
  const settings = { ...issuer.env, ANNALS_CONSOLE_URL: PUBLIC, ANNALS_CONSOLE_APPROVERS: '*@example.com', ...env };
  const wake = vi.fn(() => Promise.reject(new DatabaseWakingError('Waking')));
  const errors: unknown[] = [];
  const router = consoleRouter({
    signIn: oidcSignIn(readOidcSettings(settings)),
    project: async () => ({ manifest: { nodes: {} } }) as Project,
    read: wake,
    decide: wake,
    onError: (error) => errors.push(error),
  });
  const send = (request: Request) =>
    request.url.startsWith(`${PUBLIC}/`)
      ? router(new Request(request.url.replace(PUBLIC, 'http://inside:8480'), request))
      : fetchOnLoopback(request);
  return { issuer, wake, errors, newVisitor: () => visitor(PUBLIC, send) };
}

test('signs in behind a proxy without the database, and then waits for it', async () => {
  const { newVisitor, wake, errors } = await proxiedConsole();
  const ana = newVisitor();
  const asked = await ana.ask((await ana.ask('/runs?page=2')).next ?? '');
  expect([...new URL(asked.next ?? '').searchParams.keys()]).toEqual(
    expect.arrayContaining(['state', 'nonce', 'code_challenge']),
  );
  let step = await ana.ask(`${(await ana.open(asked.next ?? '')).url}?login=ana`);
  while (!step.url.startsWith(PUBLIC)) step = await ana.ask(step.next ?? '');
  expect(step.next).toBe(`${PUBLIC}/runs?page=2`);
  const cookie = step.headers.getSetCookie().find((line) => line.startsWith('__Host-annals_session='));
  expect(cookie).toMatch(/^.{100,400}; HttpOnly; Secure; SameSite=Lax$/);
  expect(wake).not.toHaveBeenCalled();

  const waking = await ana.open('/runs');
  expect([waking.status, waking.headers.get('retry-after')]).toEqual([503, '3']);
  expect(waking.html).toMatch(/http-equiv="refresh"[\s\S]*The database is waking/);
  const subject = { report: 'sales', period: [], version: 1, digest: 'abc' };
  const unsent = await ana.decide('approve', [subject], { comment: 'Checked', key: 'first' });
  expect([unsent.status, unsent.html]).toEqual([
    503,
    expect.stringMatching(/value="first"[\s\S]*Checked[\s\S]*Send again/),
  ]);
  expect(unsent.html).not.toContain('refresh');
  expect(errors).toEqual([]);
});

test('ends a session at sign-out and after eight hours, and takes no cookie that it did not make', async () => {
  const { newVisitor, issuer } = await proxiedConsole();
  const ana = newVisitor();
  const isSignedIn = async () => (await ana.ask('/')).status === 503;
  expect((await ana.signIn('ana', '/sign-in?back=//elsewhere.example')).url).toBe(`${PUBLIC}/`);

  const own = ana.cookies.get('__Host-annals_session') ?? '';
  const [content, signature] = own.split('.');
  const altered = Buffer.from(Buffer.from(content, 'base64url').toString().replace('ana@', 'cfo@'));
  ana.cookies.set('__Host-annals_session', `${altered.toString('base64url')}.${signature}`);
  expect(await isSignedIn()).toBe(false);
  ana.cookies.set('__Host-annals_session', own);

  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(Date.now() + 8 * 3600_000);
  expect(await isSignedIn()).toBe(false);
  vi.useRealTimers();

  await ana.post('/sign-out', '', { origin: 'https://elsewhere.example' });
  expect(await isSignedIn()).toBe(true);
  expect((await ana.post('/sign-out')).html).toContain('You are signed out');
  // The issuer's own session would otherwise let the next person straight in.
  expect((await ana.open('/')).url).toContain(`${issuer.url}/interaction/`);
});

test('says why a sign-in did not work', async () => {
  const { newVisitor, wake } = await proxiedConsole();
  expect((await newVisitor().signIn('')).html).toContain('The sign-in was cancelled');

  // The answer to one browser's sign-in, in a browser that has begun another.
  const [one, other] = [newVisitor(), newVisitor()];
  let step = await one.ask(`${(await one.open('/')).url}?login=ana`);
  while (!step.next?.startsWith(PUBLIC)) step = await one.ask(step.next ?? '');
  await other.open('/');
  expect((await other.open(step.next)).html).toContain('This sign-in has expired');
  expect(wake).not.toHaveBeenCalled();

  const wrong = await proxiedConsole({ ANNALS_CONSOLE_CLIENT_SECRET: 'another' });
  const failed = await wrong.newVisitor().signIn('ana');
  expect([failed.status, failed.html]).toEqual([502, expect.not.stringContaining('invalid_client')]);
  expect(String(wrong.errors)).toContain('invalid_client');
});

test('takes a name only from a claim that is vouched for', () => {
  const nameOf = (claims: Record<string, unknown>[], env = {}) =>
    personOf(
      claims.map((some) => ({ sub: '1', ...some })),
      readOidcSettings({ ...LEAST, ...env }),
    )?.name;
  expect(nameOf([{ email: 'kim@a.example', email_verified: 'true' }])).toBe('kim@a.example');
  expect(nameOf([{ email: 'kim@a.example', email_verified: 'false' }])).toBeUndefined();
  expect(nameOf([{ email: 'kim@a.example' }, { email: 'own@a.example', email_verified: true }])).toBe('own@a.example');
  expect(nameOf([{ email: '\u212aim@a.example', email_verified: true }])).toBeUndefined();
  expect(nameOf([{ upn: 'kim@a.example' }], { ANNALS_CONSOLE_NAME_CLAIM: 'upn' })).toBe('kim@a.example');
});

test.each([
  ['ISSUER', 'http://login.example', 'must start with https://'],
  ['URL', 'annals.example', 'must be a URL'],
  ['URL', 'https://example.com/annals', 'must have no path'],
  ['COOKIE_SECRET', 'short', 'must have at least 32'],
  ['VIEWERS', 'ana@example.com; ben@example.com', 'has "ana@example.com; ben@example.com"'],
  ['APPROVERS', '@example.com', 'has "@example.com"'],
])('refuses %s=%s', (name, value, problem) => {
  const variable = `ANNALS_CONSOLE_${name}`;
  expect(() => readOidcSettings({ ...LEAST, [variable]: value })).toThrow(`${variable} ${problem}`);
});
