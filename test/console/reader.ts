import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, BrowserContextOptions, Locator } from 'playwright-core';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { answer, servedLink } from '../../lib/console/answer.js';
import { addressOf } from '../../lib/console/frame/address.js';
import type { Viewer } from '../../lib/console/frame/page.js';
import { fileOf } from '../../lib/console/site/file-names.js';
import { readProject } from '../../lib/contracts/read-project.js';
import type { Database } from '../../lib/database/database.js';
import { openPg } from '../../lib/database/pg/database.js';
import { openExistingSession } from '../../lib/run/open-session.js';
import { launchChromium } from '../support/browser.js';
import type { TestProject } from '../support/project.js';

export { describeWithChromium } from '../support/browser.js';

/** Starts Chromium for a suite. The function that it gives opens a page from disk, offline. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
  return async (file: string, options: BrowserContextOptions = {}) => {
    const page = await browser.newPage({ offline: true, ...options });
    onTestFinished(() => page.close());
    /** Refusals of the security policy, bad SVG attributes, dialogs, and requests for anything but a page. */
    const complaints: string[] = [];
    page.on('console', (message) => complaints.push(message.text()));
    page.on('dialog', (dialog) => complaints.push(dialog.message()));
    page.on('request', (request) => /^file:.*\.html$/.test(request.url()) || complaints.push(request.url()));
    await page.goto(pathToFileURL(file).href);
    return { page, complaints };
  };
}

/** The body rows of the tables in a part of a page, folded away or not. */
export function rowsIn(part: Locator): Promise<string[][]> {
  return part
    .locator('tbody tr')
    .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent.trim())));
}

/** The text of a document's content, without its markup. */
export function plainText(document: string): string {
  return document
    .replace(/^[\s\S]*<main[^>]*>|<\/main>[\s\S]*$/g, '')
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ');
}

/** The text of a site's page, by the URL that it has when it is served. */
export function textOf(folder: string, url: string): string {
  return plainText(readFileSync(join(folder, fileOf(addressAt(url))), 'utf8'));
}

/** Gives a function that answers a URL as the server would. By default for someone who may sign. */
export async function answersOf({ root, database }: { root: string; database: Database }, who: Partial<Viewer> = {}) {
  const session = await openExistingSession(await readProject(root, { env: {} }), { database });
  const viewer = {
    name: 'ana',
    verified: true,
    canSignOut: true,
    maySign: () => true,
    newFormKey: () => 'key',
    ...who,
  };
  return (url: string) => answer({ session, viewer, link: servedLink }, addressAt(url));
}

/** On a server, the project with a login that can only select. Elsewhere it stays as it is. */
export async function asReader(project: TestProject) {
  if (project.database.driver !== 'pg') return project;
  const [username, password] = [`${project.name}_reader`, randomBytes(12).toString('hex')];
  await project.asSuperuser(`create role ${username} login password '${password}' in role pg_read_all_data`);
  const database = openPg({ url: Object.assign(new URL(project.url), { username, password }).href });
  onTestFinished(() => database.close().then(() => project.asSuperuser(`drop role ${username}`)));
  return { root: project.root, database };
}

export async function pagesOf(project: { root: string; database: Database }) {
  const get = await answersOf(project);
  return async (url: string) => {
    const page = await get(url);
    if (!('html' in page)) throw new Error(`${url} is a download`);
    const links = [...page.html.matchAll(/<a [^>]*href="([^"]*)"[^>]*>(.*?)<\/a>/g)];
    /** Where the first link with this text leads. */
    const linkTo = (text: string) =>
      links.find(([, , label]) => plainText(label).trim() === text)?.[1].replaceAll('&amp;', '&');
    const rowNames = [...page.html.matchAll(/<th scope="row"[^>]*>(.*?)<\/th>/g)].map(([, name]) =>
      plainText(name).trim(),
    );
    return { status: page.status, html: page.html, text: plainText(page.html), rowNames, linkTo };
  };
}

function addressAt(url: string) {
  const [path, search] = url.split('?');
  return addressOf(path, Object.fromEntries(new URLSearchParams(search)));
}
