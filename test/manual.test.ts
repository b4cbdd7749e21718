import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { COMMANDS } from '../lib/cli/commands/index.js';
import { describeWithServer } from './support/databases.js';
import { blocksOf, reader } from './support/follow-guide.js';

const run = promisify(execFile);
const pagesIn = (folder: string) =>
  readdirSync(folder)
    .filter((file) => file.endsWith('.md'))
    .map((file) => `${folder}/${file}`);

const INDEX = 'docs/README.md';
const INSTALL = 'docs/guides/install.md';
const GUIDES = pagesIn('docs/guides');
const REFERENCE = pagesIn('docs').filter((page) => page !== INDEX);

async function inPracticeProject() {
  const newcomer = reader();
  await newcomer.run(blocksOf(INSTALL).filter(({ language }) => language === 'console')[0].text);
  return newcomer;
}

async function followGuide(page: string) {
  await (page === INSTALL ? reader() : await inPracticeProject()).follow(page);
}

/** Embedded databases all look like one and the same to annals. */
const hasSecondDatabase = (page: string) => /^\$ .* --db /m.test(readFileSync(page, 'utf8'));

it.each(GUIDES.filter((page) => !hasSecondDatabase(page)))('works as %s says', followGuide);

describeWithServer('with a second database', () => {
  it.each(GUIDES.filter(hasSecondDatabase))('works as %s says', followGuide);
});

it('works as the README says', async () => {
  const newcomer = await inPracticeProject();
  await newcomer.run(
    '$ dbt build\n$ npx annals record\n$ npx annals sql --write "update app.orders set amount = 1300 where id = 101"',
  );
  await newcomer.follow('README.md');
});

it('plays the income story with npm start', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'annals-start-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { stdout } = await run('npm', ['start', '--', folder]);

  expect(stdout.match(/^(clothing|electronics|books) +\d+ +\d .*(true|false)$/gm)).toHaveLength(9);
  expect(stdout).toMatch(/clothing +52 +3 .* true/);
  expect(stdout).toMatch(/annals plan\n[^$]*clothing +income +50 +52 +\+2\n/);
  expect(stdout).toMatch(/clothing +income +100 +52 +-48 +-50 +\+2/);
  expect(stdout).toMatch(/cost_id=3 +month_year: Junkuary 2022 → January 2022 +clothing +income +-50/);
  expect(stdout).toContain(join(folder, '.annals', 'archive'));
});

function linksToMissingHeadings(page: string) {
  const anchorsOf = (file: string) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  return [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)#([^)]+)/g)]
    .filter(([, file, anchor]) => !anchorsOf(file ? join(dirname(page), file) : page).includes(anchor))
    .map(([link]) => `${page}: ${link}`);
}

it('links only to files and headings that exist, and lists every page and command', () => {
  const linksOf = (page: string) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map((match) =>
      join(dirname(page), match[1]),
    );
  const pages = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', INDEX, ...GUIDES, ...REFERENCE];
  expect(pages.flatMap(linksOf).filter((file) => !existsSync(file))).toEqual([]);
  expect(pages.flatMap(linksToMissingHeadings)).toEqual([]);
  expect(linksOf('README.md')).toEqual(expect.arrayContaining([INDEX, ...GUIDES]));
  expect(linksOf(INDEX)).toEqual(expect.arrayContaining(REFERENCE));
  const reference = readFileSync('docs/cli.md', 'utf8');
  expect(COMMANDS.map(({ usage }) => usage.split(' ')[0]).filter((name) => !reference.includes(`\`${name}`))).toEqual(
    [],
  );
});
