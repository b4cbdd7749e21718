import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { publish } from '../../lib/console/site/site-folder.js';
import { salesProject } from '../support/reports.js';
import { scratchFolder } from '../support/scratch-folder.js';

const MARKER = '.annals-site.json';

const site = (pages: Record<string, string>) =>
  new Map(Object.entries(pages).map(([name, text]) => [name, () => text]));
const contentsOf = (folder: string) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));

test('the command writes to .annals/site or to --out, and only once there is history', async () => {
  const project = await salesProject();
  const early = await project.cli('site');
  expect([early.status, existsSync(join(project.root, '.annals/site'))]).toEqual([2, false]);
  expect(early.stderr).toContain('Run annals build first');

  await project.build();
  expect((await project.cli('site')).stdout).toMatch(
    /Wrote \d+ pages .* holds row values[\s\S]*file:.*\.annals\/site\/index\.html/,
  );
  const { pages } = await project.annals('site', '--out', 'to share/march');
  expect(readdirSync(join(project.root, 'to share/march')).sort()).toEqual([MARKER, ...pages].sort());

  for (const out of ['.', 'models', 'dbt_project.yml', 'dbt_project.yml/site', '']) {
    const { status, stderr } = await project.cli('site', '--out', out);
    expect([status, stderr], out).toEqual([2, expect.stringContaining('--out')]);
  }
  expect(readdirSync(join(project.root, 'models')).sort()).toEqual(['sources.yml', 'totals.sql']);
});

test('its own stale pages go, and what others added stays', async () => {
  const folder = scratchFolder();
  await publish(folder, site({ 'index.html': 'old', 'stale.html': 'old' }));
  writeFileSync(join(folder, 'notes.html'), 'mine');
  expect(await publish(folder, site({ 'index.html': 'new' }))).toEqual({ bytes: 3, removed: 1 });
  expect(contentsOf(folder)).toEqual({ [MARKER]: expect.any(String), 'index.html': 'new', 'notes.html': 'mine' });

  const before = contentsOf(folder);
  await expect(publish(folder, site({ 'index.html': 'newer', 'notes.html': 'page' }))).rejects.toThrow('in the way');
  expect(contentsOf(folder)).toEqual(before);
});

test.each([
  ['no list of pages', { 'index.html': 'mine' }],
  ['a damaged list', { 'index.html': 'mine', [MARKER]: '{' }],
  ['a list from a later release', { 'index.html': 'mine', [MARKER]: '{"format": 2, "pages": ["index.html"]}' }],
  ['a list that points outside it', { [MARKER]: '{"format": 1, "pages": ["../other.html"]}' }],
])('a folder with %s is refused untouched', async (_, files) => {
  const folder = scratchFolder(files);
  await expect(publish(folder, site({ 'index.html': 'page' }))).rejects.toMatchObject({ code: 'folder_taken' });
  expect(contentsOf(folder)).toEqual(files);
});

test('a write that fails leaves the old site, or no folder', async () => {
  const unwritable = site({ 'index.html': 'new', [`${'x'.repeat(300)}.html`]: 'new' });
  const folder = join(scratchFolder(), 'site');
  await expect(publish(folder, unwritable)).rejects.toMatchObject({ code: 'site_not_written' });
  expect(existsSync(folder)).toBe(false);

  await publish(folder, site({ 'index.html': 'old' }));
  const before = contentsOf(folder);
  await expect(publish(folder, unwritable)).rejects.toMatchObject({ code: 'site_not_written' });
  expect(contentsOf(folder)).toEqual(before);
});

test('what a killed process left is cleared, and a link is not written through', async () => {
  const folder = scratchFolder({ '.annals-site-staging-abc/index.html': 'half' });
  await publish(folder, site({ 'index.html': 'old' }));
  expect(readdirSync(folder).sort()).toEqual([MARKER, 'index.html']);

  const elsewhere = scratchFolder({ 'kept.html': 'mine' });
  const linked = scratchFolder({ [MARKER]: readFileSync(join(folder, MARKER)) });
  symlinkSync(join(elsewhere, 'kept.html'), join(linked, 'index.html'));
  await publish(linked, site({ 'index.html': 'new' }));
  expect([contentsOf(elsewhere)['kept.html'], contentsOf(linked)['index.html']]).toEqual(['mine', 'new']);
});
