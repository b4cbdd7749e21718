/**
 * The scenarios on what users get: the built CLI, and the run function's bundle. A bundle can break what works from
 * source, mostly in modules that are loaded late. ANNALS_TEST_SCENARIOS=all plays every scenario that each of them can.
 */
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, it, onTestFinished } from 'vitest';
import { MANIFEST_FILE, PROJECT_FOLDER } from '../../lib/aws/asset-layout.js';
import { openPg } from '../../lib/database/pg/database.js';
import { RUN_COMMANDS } from '../../lib/run/request.js';
import { type Assembly, synthesize } from '../support/cloud-assembly.js';
import { describeWithServer } from '../support/databases.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import type { TestProject } from '../support/project.js';
import { playScenario, readScenario, scenariosIn } from '../support/scenario.js';
import { FOLDERS, PLAYS_ALL } from './play-all.js';

const EVERY = PLAYS_ALL ? FOLDERS.flatMap(scenariosIn) : undefined;

const FOR_CLI = [
  ...scenariosIn('dbt'),
  'golden/seed-inference.json',
  'golden/deletes-new-record-check.json',
  'contracts/dcs-file-ref.json',
  'files/transfer-header-case.json',
  'files/extract-day-first.json',
];

const FOR_HANDLER = [
  'toyaml',
  'graph-keys',
  'temp-table-run-query',
  'unit-test-gate',
  'microbatch',
  'zone-abbreviation',
].map((name) => `dbt/${name}.json`);

describeWithServer('scenarios on the build', () => {
  let folder: string;
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'annals-build-'));
    execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts', folder]);
    cpSync('package.json', join(folder, 'package.json'));
    symlinkSync(resolve('node_modules'), join(folder, 'node_modules'), 'junction');
  }, 300_000);
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  function builtCli({ root, url = '' }: TestProject, env: Record<string, string>): TestProject['cli'] {
    return (...argv) =>
      new Promise((done) => {
        const options = { cwd: root, env: { HOME: root, ANNALS_DB: url, ...env } };
        execFile(process.execPath, [join(folder, 'dist/annals.js'), ...argv], options, (error, stdout, stderr) =>
          done({ status: error ? Number(error.code) || 1 : 0, stdout, stderr, output: stdout + stderr }),
        );
      });
  }

  it.each(EVERY ?? FOR_CLI)('the CLI plays %s', async (file) => {
    await playScenario(file, { driver: 'pg', through: async (project, env) => ({ cli: builtCli(project, env) }) });
  });

  describeDeployed('the run function', () => {
    let assembly: Assembly;
    beforeAll(() => {
      assembly = synthesize('examples/shop');
    });
    afterAll(() => assembly?.remove());

    /** A synth takes seconds, so each step only parses its project as a synth does, and puts that beside the bundle. */
    async function deployed({ root }: TestProject): Promise<Partial<TestProject>> {
      const aws = await deploy(assembly);
      const run = aws
        .cloud()
        .ofType('Lambda::Function')
        .find(({ ref }) => ref === aws.outputs.RunFunctionName);
      const asset = run ? aws.cloud().assetOf(run) : '';
      const database = openPg({ url: aws.urlOf('run') });
      onTestFinished(() => database.close());
      const sql = (script: string) => aws.sql(script, 'run');
      await sql('create schema app');

      async function cli(command = '', _select?: string, ...select: string[]) {
        const answerFile = join(folder, 'answer.json');
        const input = JSON.stringify({ root, vars: {}, target: { name: 'default' }, answerFile });
        execFileSync(process.execPath, [join(folder, 'dist/parse-project.js')], { input });
        const { error, manifest, files } = JSON.parse(readFileSync(answerFile, 'utf8'));
        if (error) return { status: 2, stdout: '', stderr: error.message, output: error.message };
        writeFileSync(join(asset, MANIFEST_FILE), JSON.stringify(manifest));
        for (const file of files) cpSync(join(root, file), join(asset, PROJECT_FOLDER, file));
        await aws.update(assembly);
        const result = await aws.invoke({ command, select });
        const stdout = JSON.stringify(result);
        return { status: result.status === 'success' ? 0 : 1, stdout, stderr: '', output: stdout };
      }
      return { database, sql, cli };
    }

    it.each(EVERY?.filter(fitsPayload) ?? FOR_HANDLER)('plays %s', async (file) => {
      await playScenario(file, { driver: 'pg', through: deployed });
    });
  });
});

/** A payload has a command and a selection, and neither vars nor a clock. */
function fitsPayload(file: string): boolean {
  const { env, command, steps } = readScenario(file);
  const selectsOnly = ([first, ...others]: string[]) =>
    first === undefined || (first === '--select' && others.every((word) => !word.startsWith('-')));
  const fits = (step) =>
    RUN_COMMANDS.includes(step.command ?? command) && !step.at && !step.json && selectsOnly(step.args ?? []);
  return !env && steps.every(fits);
}
