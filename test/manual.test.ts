import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { COMMANDS } from '../lib/cli/commands/index.js';
import { type TestProject, testProject } from './support/project.js';

const run = promisify(execFile);
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs')
    .filter((file) => file.endsWith('.md'))
    .map((file) => `docs/${file}`),
];

/** Runs the lines of a page's `sh` blocks that call annals or edit a file, and gives what each printed. */
async function follow(page: string, project: TestProject) {
  const blocks = [...readFileSync(page, 'utf8').matchAll(/```sh\n([^`]*)```/g)].map((match) => match[1]);
  const printed = new Map<string, string>();
  for (const line of blocks.flatMap((block) => block.split('\n')).map((text) => text.replace(/\s+#.*/, ''))) {
    if (line.startsWith('sed ')) await run('sh', ['-c', line], { cwd: project.root });
    if (!line.startsWith('npx annals ')) continue;
    const argv = [...line.matchAll(/"([^"]*)"|\S+/g)].map((match) => match[1] ?? match[0]).slice(2);
    const { status, output } = await project.cli(...argv);
    expect(status, `${line}\n${output}`).toBe(0);
    printed.set(argv[0], output);
  }
  return printed;
}

async function emptyFolder() {
  return testProject({ files: { 'dbt_project.yml': null } });
}

it('has a tutorial that works as it says', async () => {
  const project = await emptyFolder();
  const printed = await follow('docs/tutorial.md', project);

  expect(printed.get('history')).toContain('2 rows');
  expect(printed.get('explain')).toMatch(/tea +revenue +120 +124 +\+4 +\+5 +-1/);
  expect(printed.get('sql')).toMatch(/2026-01 +tea +125 +2/);
  expect(existsSync(join(project.root, '.annals/site/index.html'))).toBe(true);
});

it('has a README whose commands work', async () => {
  expect((await follow('README.md', await emptyFolder())).get('build')).toContain('success');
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

it('links only to files that exist, and lists every page and command', () => {
  const linksOf = (page: string) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map((match) =>
      join(dirname(page), match[1]),
    );
  expect(PAGES.flatMap(linksOf).filter((file) => !existsSync(file))).toEqual([]);
  expect(PAGES.slice(1).filter((page) => !linksOf('README.md').includes(page))).toEqual([]);
  const reference = readFileSync('docs/cli.md', 'utf8');
  expect(COMMANDS.map(({ usage }) => usage.split(' ')[0]).filter((name) => !reference.includes(`\`${name}`))).toEqual(
    [],
  );
});
