import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, type BrowserContextOptions, chromium, type Locator } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { suiteNeeding } from '../support/needs.js';
import { findProgram } from '../support/servers.js';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

const CHROMIUM = findProgram('chromium');

export const describeWithChromium = suiteNeeding(CHROMIUM, 'chromium on the PATH');

/** Starts Chromium for a suite. The function that it gives opens a page from disk, offline. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: CHROMIUM, args: FLAGS });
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

/** The text of the one page whose name starts so, without its markup. */
export function textOf(folder: string, start: string): string {
  const names = readdirSync(folder).filter((name) => name.startsWith(start));
  expect(names).toHaveLength(1);
  return readFileSync(join(folder, names[0]), 'utf8')
    .replace(/<head>[\s\S]*<\/head>/, '')
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ');
}
