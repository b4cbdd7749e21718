import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import type { DbtBuild } from '../../project/dbt/artifacts.js';
import { readDbtBuild } from '../../project/dbt/read-build.js';
import { gitCommitOf } from '../../project/git-commit.js';
import { runLifecycle } from '../../run/lifecycle.js';
import { projectOfBuild, recordRun, reportsToRecord } from '../../run/record-run.js';
import { command, type Output } from '../command.js';
import { dryRunFlag, positiveInteger, runKeyFlag, threadsFlag } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { formatNode, runOutput, showProgress } from '../run-output.js';
import type { Stack } from '../stack/stack.js';
import { targetFile } from '../target-files.js';
import { writingOptions } from './run.js';

const options = writingOptions.pick({ dryRun: true, runKey: true }).extend({
  manifest: z.string().min(1).optional(),
  select: z.array(z.string()).optional(),
  exclude: z.array(z.string()).optional(),
  threads: positiveInteger.optional(),
});

export const recordCommand = command({
  usage: 'record',
  summary: 'Record the reports of what dbt has built, and leave its tables alone',
  details: `
    Run it after each dbt build or dbt run, with the same --target, and before another dbt command overwrites target/.
    It reads run_results.json from beside the manifest, and renders no Jinja. A model in its output is one whose SQL
    it kept, and not one that it built.

    It skips a report and exits with 1 if dbt failed or skipped one of its models, or one of their tests failed. It
    also exits with 1 if the tables do not match the manifest. It refuses a manifest of another project or target, or
    one without compiled SQL, and exits with 2.

    With --stack, it runs the deployed job that has command: record, and takes only --run-key, and --manifest to
    choose the job.`,
  example: 'annals record --manifest target/manifest.json',
  flags: [
    new Option(
      '--manifest <file>',
      "dbt's manifest.json, as a path or s3://bucket/key, of up to 256 MiB (default: manifest.json under --target-path)",
    ),
    new Option('-s, --select <reports...>', 'only these reports'),
    new Option('--exclude <reports...>', 'all but these reports'),
    threadsFlag(),
    dryRunFlag(),
    runKeyFlag(),
  ],
  options,
  async run(invocation, _args, given) {
    const stack = given.dryRun ? undefined : await invocation.stack();
    if (stack) return recordOnStack(invocation, stack, given);
    const reports = reportsToRecord(await invocation.outline(), given);
    const build = await readBuild(invocation, given.manifest);
    const project = await projectOfBuild(reports, build, await invocation.database());
    if (!build.statuses) {
      const note =
        'note: No run_results.json of a dbt build goes with this manifest, so failed models and tests are not known.';
      invocation.say(invocation.paint('dim', note));
    }
    const { runKey, threads, dryRun } = given;
    const kind = recordRun(project, {
      runKey,
      threads,
      dryRun,
      at: await invocation.at(),
      gitCommit: gitCommitOf(project.root),
    });
    const stores = await invocation.stores();
    const { result } = await runLifecycle(project, stores, kind, await showProgress(invocation, dryRun));
    return runOutput(invocation, result, dryRun);
  },
});

/** A path is taken from the working folder, or else from the project's. Without one, it is where dbt writes the file. */
export async function readBuild(invocation: Invocation, given: string | undefined): Promise<DbtBuild> {
  const { root, terminal } = invocation;
  if (given === undefined) return readDbtBuild(relative(root, await targetFile(invocation, 'manifest.json')), root);
  return readDbtBuild(given, existsSync(resolve(terminal.cwd, given)) ? terminal.cwd : root);
}

/** The function may read only the manifests that its jobs name. */
async function recordOnStack(invocation: Invocation, stack: Stack, given: z.infer<typeof options>): Promise<Output> {
  const { manifest, select, exclude, threads, runKey = randomUUID() } = given;
  const jobs = Object.entries((await invocation.outline()).manifest.jobs).filter(([, job]) => job.command === 'record');
  const [[job] = [], another] = jobs.filter(([, one]) => manifest === undefined || one.manifest === manifest);
  if (job === undefined || another || (select ?? exclude ?? threads ?? invocation.options.at) !== undefined) {
    const known = jobs.map(([name, one]) => `${name} (${one.manifest})`).join(', ') || 'none';
    throw new UsageError(
      'bad_usage',
      'On a stack, record runs one deployed job as it is, and takes only --run-key, and --manifest to choose the job. ' +
        `Its jobs with "command: record" are: ${known}.`,
    );
  }
  const result = await (await import('../stack/remote-run.js')).runToEnd(stack, { job, runKey });
  for (const node of result.nodes) invocation.say(formatNode(node, invocation.paint));
  return runOutput(invocation, result);
}
