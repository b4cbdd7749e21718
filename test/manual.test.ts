import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { COMMANDS } from '../lib/cli/commands/index.js';
import { dbtProject } from './support/dbt-build.js';
import { type TestProject, testProject } from './support/project.js';

const run = promisify(execFile);
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs')
    .filter((file) => file.endsWith('.md'))
    .map((file) => `docs/${file}`),
];

function blocksOf(page: string, language = 'sh') {
  const block = new RegExp(`\`\`\`${language}\\n([^\`]*)\`\`\``, 'g');
  return [...readFileSync(page, 'utf8').matchAll(block)].map((match) => match[1]);
}

/** Runs the lines of `sh` blocks that call annals or edit a file, and gives what each printed. */
async function follow(blocks: string[], project: Pick<TestProject, 'root' | 'cli'>) {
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
  const printed = await follow(blocksOf('docs/tutorial.md'), project);

  expect(printed.get('history')).toContain('2 rows');
  expect(printed.get('explain')).toMatch(/tea +revenue +120 +124 +\+4 +\+5 +-1/);
  expect(printed.get('sql')).toMatch(/2026-01 +tea +125 +2/);
  expect(existsSync(join(project.root, '.annals/site/index.html'))).toBe(true);
});

it('has a README whose commands work', async () => {
  const blocks = blocksOf('README.md').filter((block) => !block.startsWith('dbt '));
  expect((await follow(blocks, await emptyFolder())).get('build')).toContain('success');
});

it('has a README whose first steps for a dbt team work', async () => {
  const project = await dbtProject({ 'annals.yml': blocksOf('README.md', 'yaml')[0] });
  const columns = "'January 2022' as month_year, month as product_category, sum(amount) as income";
  const models = { fct_income: { sql: `select ${columns} from @app.orders group by 2`, materialized: 'table' } };
  await project.dbt(models);
  await project.record();
  await project.sql('update app.orders set amount = 130 where id = 1');
  await project.dbt(models);

  const blocks = blocksOf('README.md').filter((block) => block.startsWith('dbt '));
  expect((await follow(blocks, project)).get('explain')).toMatch(/id=1 +amount: 100 → 130 +jan +income +\+30/);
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
