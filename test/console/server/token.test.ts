import { cpSync, readdirSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { EMBEDDED_FOLDER } from '../../../lib/cli/local-stores.js';
import { attachment } from '../../../lib/console/server/headers.js';
import { returnPath } from '../../../lib/console/server/paths.js';
import { ConnectionError, type Database } from '../../../lib/database/database.js';
import { openEmbedded } from '../../../lib/database/pglite/database.js';
import { periodPath } from '../../../lib/history/console-paths.js';
import { EMPTY_DATABASE } from '../../../scripts/empty-database.js';
import { bareCli } from '../../support/bare-cli.js';
import { salesProject, salesReport } from '../../support/reports.js';
import { scratchFolder } from '../../support/scratch-folder.js';
import { startServe } from '../../support/serve.js';
import { formOf, subjectOf, trailOf, visitor } from '../../support/visitor.js';

const TWO_REPORTS = {
  'annals.yml': JSON.stringify({
    reports: {
      sales: { model: 'totals', period: 'month', key: 'item' },
      audited: { model: 'totals', period: 'month', key: 'item' },
    },
  }),
};

type Stage = Awaited<ReturnType<typeof openConsole>>;

async function openConsole() {
  const project = await salesProject(TWO_REPORTS);
  await project.build();
  const dryRun = vi.fn(project.database.dryRun);
  const database = { ...project.database, dryRun } as Database;
  const served = await startServe({ root: project.root, database }, { argv: ['--by', 'ana'] });
  const ana = visitor(served.origin);
  await ana.open(served.url);
  const token = new URL(served.url).searchParams.get('token') ?? '';
  return { project, served, token, ana, dryRun, january: await subjectOf(project, 'sales', 'jan') };
}

// The steps share one project, which costs more than they do.
test('serves one person on their own machine', async () => {
  const stage = await openConsole();
  await showsNothingWithoutTheToken(stage);
  await recordsEachDecisionOnce(stage);
  await followsEditsAndLogsFaults(stage);
  await takesTheFormsOfAProgram(stage);
  await goesOnWithASlowExplanation(stage);
  expect(await stage.served.stop()).toBe(0);
  await expect(fetch(stage.served.url)).rejects.toThrow();
});

async function showsNothingWithoutTheToken({ project, served, token, ana, january }: Stage) {
  const stranger = visitor(served.origin);
  for (const address of ['/', '/reports/sales', '/?token=', `/?token=${token}0`, '/nowhere']) {
    const { status, html } = await stranger.open(address);
    expect(status).toBe(401);
    expect(html).not.toMatch(/shop|sales/);
  }
  expect((await stranger.decide('approve', [january])).status).toBe(401);
  expect(await trailOf(project)).toEqual([]);
  const underAnotherName = await new Promise((resolve) =>
    get(served.url, { headers: { host: 'rebound.example' } }, (response) => resolve(response.resume().statusCode)),
  );
  expect(underAnotherName).toBe(401);

  const page = await stranger.open(`/reports?token=${token}&q=sal`, { headers: { 'sec-fetch-dest': 'document' } });
  expect(page).toMatchObject({ status: 200, url: `${served.origin}/reports?q=sal` });
  expect(Object.fromEntries(page.headers)).toMatchObject({
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    'content-security-policy': expect.stringMatching(/^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/),
  });
  const withoutCookies = await (
    await fetch(`${served.origin}/reports?token=${token}`, { headers: { accept: 'text/html' } })
  ).text();
  expect(withoutCookies).toContain('sales');
  expect(withoutCookies + [...stranger.cookies.values()] + served.log()).not.toContain(token);
  for (const address of ['/nowhere', periodPath('sales', ['\0'])]) expect((await ana.open(address)).status).toBe(404);

  const { port } = new URL(served.origin);
  expect(await project.cli('serve', '--port', port)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`Port ${port} is in use`),
  });
}

async function recordsEachDecisionOnce({ project, served, ana, january }: Stage) {
  const audited = await subjectOf(project, 'audited', 'jan');
  const comment = 'Tied </textarea><b>out</b>';
  const kept = 'Tied &lt;/textarea&gt;&lt;b&gt;out&lt;/b&gt;</textarea>';

  for (const origin of [undefined, 'null', 'https://elsewhere.example', served.origin.replace(/:\d+$/, ':1')]) {
    expect((await ana.post('/decisions', formOf('approve', [january]), origin ? { origin } : {})).status).toBe(403);
  }
  const refusals = [
    [409, 'This version has changed', 'approve', [january, { ...audited, digest: '0'.repeat(64) }]],
    [409, 'is not approved', 'revoke', [january]],
    [409, 'There is no report', 'approve', [{ ...january, report: 'gone' }]],
    [409, 'has no period', 'approve', [{ ...january, period: ['\0'] }]],
    [409, 'has no period', 'approve', [{ ...january, period: ['\ud800'] }]],
    [400, 'Choose at least one', 'approve', []],
    [400, 'incomplete', 'erase', [january]],
    [400, 'incomplete', 'approve', [{ ...january, digest: '' }]],
  ] as const;
  for (const [status, text, action, subjects] of refusals) {
    const page = await ana.decide(action, [...subjects], { comment });
    expect([page.status, page.html]).toEqual([status, expect.stringContaining(text)]);
    expect(page.html).toContain(kept);
  }
  expect((await ana.decide('approve', [january], { comment: 'x'.repeat(4001) })).html).toContain('x'.repeat(4001));
  expect((await ana.decide('approve', [january], { comment: 'x'.repeat(300_000) })).status).toBe(413);
  expect(await trailOf(project)).toEqual([]);

  const form = formOf('approve', [january, audited], { comment: 'One\r\ntwo', back: '//elsewhere.example' });
  const pages = await Promise.all([ana.post('/decisions', form), ana.post('/decisions', form)]);
  expect(pages.map(({ url }) => url)).toEqual([`${served.origin}/`, `${served.origin}/`]);
  expect((await ana.decide('revoke', [january])).html).toContain('of sales for jan is revoked by ana');
  expect((await ana.open('/reports')).html).not.toContain('Recorded.');
  await ana.decide('reject', [january]);
  const signed = { action: 'approve', by: 'ana', verified: false, comment: 'One\ntwo' };
  expect(await trailOf(project)).toMatchObject([
    { report: 'audited', ...signed },
    { report: 'sales', ...signed },
    { action: 'revoke' },
    { action: 'reject' },
  ]);
  expect((await project.cli('verify')).status).toBe(0);
}

async function followsEditsAndLogsFaults({ project, served, ana, january }: Stage) {
  project.write(salesReport({ period: 'month', key: 'item', approvers: ['ben'] }));
  expect((await ana.decide('approve', [january])).html).toContain('ana may not sign the report sales');

  project.write({ 'annals.yml': 'reports: [' });
  const broken = await ana.decide('approve', [january], { comment: 'Checked' });
  expect([broken.status, broken.html]).toEqual([500, expect.stringContaining('Checked</textarea>')]);
  expect(served.log()).toContain('invalid_yaml: annals.yml');

  project.write(salesReport({ period: 'month', key: 'item', approvers: ['Ana'] }));
  await ana.decide('approve', [january]);
  expect(await trailOf(project)).toHaveLength(5);

  await project.sql('alter table annals.runs rename to moved');
  const failed = await ana.open('/runs');
  await project.sql('alter table annals.moved rename to runs');
  expect([failed.status, failed.html]).toEqual([500, expect.stringContaining('sql_error')]);
  expect(failed.html).not.toContain('annals.runs');
  expect(served.log()).toContain('annals.runs');
}

/** It keeps no cookie and names no origin, and sends the fields of a page as they are. */
async function takesTheFormsOfAProgram({ project, served, token }: Stage) {
  const page = await (await fetch(`${served.origin}/reports/sales/periods/feb?token=${token}`)).text();
  const body = new URLSearchParams({ action: 'approve' });
  for (const [, name, value] of page.matchAll(/type="hidden" name="(subject|back|key)" value="([^"]*)"/g)) {
    body.set(name, value.replaceAll('&quot;', '"'));
  }
  const send = (query: string, headers = {}) =>
    fetch(`${served.origin}/decisions${query}`, { method: 'POST', body, headers });
  expect((await send('')).status).toBe(401);
  expect((await send(`?token=${token}`, { origin: 'https://elsewhere.example' })).status).toBe(403);
  expect(await trailOf(project)).toHaveLength(5);
  expect(await send(`?token=${token}`)).toMatchObject({ status: 200, url: expect.stringContaining('/periods/feb?') });
  expect((await trailOf(project)).at(-1)).toMatchObject({ action: 'approve', period: ['feb'], by: 'ana' });
}

async function goesOnWithASlowExplanation({ project, ana, dryRun }: Stage) {
  await project.sql('update app.sales set amount = 11 where id = 1');
  await project.build();
  const why = async () => (await ana.open('/reports/sales/periods/jan/why?from=1&to=2')).html;
  let loseTransaction: ((error: Error) => void) | undefined;
  dryRun.mockImplementationOnce(() => new Promise((_, reject) => (loseTransaction = reject)));
  const { setTimeout } = globalThis;
  const endsTheWaitEarly = (callback: () => void, ms: number, ...rest: []) =>
    setTimeout(callback, ms === 20_000 ? 1 : ms, ...rest);
  const timers = vi.spyOn(globalThis, 'setTimeout').mockImplementation(endsTheWaitEarly as typeof setTimeout);
  onTestFinished(() => timers.mockRestore());

  expect(await why()).toMatch(/http-equiv="refresh"[\s\S]*still being worked out/);
  await vi.waitUntil(() => loseTransaction, { timeout: 60_000 });
  expect(await why()).toContain('still being worked out');
  expect(dryRun).toHaveBeenCalledTimes(1);

  // As when Lambda thaws a process whose transaction the database has ended.
  timers.mockRestore();
  loseTransaction?.(new ConnectionError('The transaction has ended.'));
  expect(await why()).toContain('The source rows behind it');
}

test('lets another command have the embedded database while it is open', async () => {
  const root = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'models/totals.sql': "select 'jan' as month, 1 as amount",
    ...salesReport({ period: 'month' }),
  });
  cpSync(EMPTY_DATABASE, join(root, EMBEDDED_FOLDER), { recursive: true });
  const cli = bareCli({ cwd: root, env: { HOME: root } });
  expect((await cli('build')).status).toBe(0);
  const served = await startServe({ root });
  const ana = visitor(served.origin);
  expect((await ana.open(served.url)).status).toBe(200);

  const other = await openEmbedded(join(root, EMBEDDED_FOLDER));
  const busy = await ana.open('/reports').finally(() => other.close());
  expect([busy.status, busy.html]).toEqual([503, expect.stringMatching(/refresh[\s\S]*The database is in use/)]);
  expect((await ana.open('/reports')).html).toContain('sales');
  expect(await served.stop()).toBe(0);
  expect(readdirSync(join(root, EMBEDDED_FOLDER))).toEqual(['data']);
});

test.each([
  [['--host', '0.0.0.0'], {}, 'listens on this machine only'],
  [['--port', '8o8o'], {}, 'from 0 to 65535'],
  [['--at', '2026-01-01'], {}, 'Leave out --at'],
  [[], { ANNALS_CONSOLE_VIEWERS: '*' }, 'ANNALS_CONSOLE_ISSUER is not set'],
])('refuses to start with %j and %j', async (argv, env, message) => {
  const { status, stderr } = await bareCli({ cwd: import.meta.dirname, env })('serve', ...argv);
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test('returns only to its own paths', () => {
  const elsewhere = ['https://a.example', '//a.example', '/\\a.example', '/\t/a.example', '/.//a.example', 'a', '//['];
  expect(elsewhere.map(returnPath)).toEqual(elsewhere.map(() => '/'));
  expect(returnPath('/reports/März\r\n?q=a b#trail')).toBe('/reports/M%C3%A4rz?q=a%20b#trail');
});

test("keeps a file's name text in its header", () => {
  expect(attachment('März "1"/\r\n(a).csv')).toBe(
    `attachment; filename="M_rz _1_____a_.csv"; filename*=UTF-8''M%C3%A4rz%20%221%22___%28a%29.csv`,
  );
});
