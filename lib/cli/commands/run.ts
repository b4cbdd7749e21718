import { Option } from 'commander';
import { z } from 'zod';
import { gitCommitOf } from '../../project/git-commit.js';
import type { RunRequest } from '../../run/request.js';
import { runProject } from '../../run/run-project.js';
import { type CommandSpec, command } from '../command.js';
import { positiveInteger, selectionFlags, selectionOptions } from '../flags.js';
import { runOutput, showProgress } from '../run-output.js';

const options = selectionOptions.extend({
  fullRefresh: z.boolean().default(false),
  allowMassDelete: z.boolean().default(false),
  dryRun: z.boolean().default(false),
  threads: positiveInteger.optional(),
  runKey: z.string().min(1).max(200).optional(),
});

function runCommand(name: RunRequest['command'], summary: string, example: string): CommandSpec {
  return command({
    usage: name,
    summary,
    example,
    flags: [
      ...selectionFlags(),
      new Option('-f, --full-refresh', 'rebuild seeds and incremental models; history is never rebuilt'),
      new Option('--allow-mass-delete', 'record deletions beyond max_deleted'),
      new Option('--dry-run', 'print the SQL and the counts, and write nothing'),
      new Option('--threads <n>', 'nodes to run side by side'),
      new Option('--run-key <key>', 'run once only, however often this key is given'),
    ],
    options,
    async run(invocation, _args, given) {
      const project = await invocation.project();
      for (const notice of project.manifest.notices) invocation.say(invocation.paint('dim', `note: ${notice}`));
      const request = { ...given, command: name, at: await invocation.at(), gitCommit: gitCommitOf(project.root) };
      const result = await runProject(
        project,
        await invocation.stores(),
        request,
        showProgress(invocation, given.dryRun),
      );
      return runOutput(invocation, result, given.dryRun);
    },
  });
}

export const runCommands: readonly CommandSpec[] = [
  runCommand('build', 'Run seeds, models, snapshots, tests and reports, in order', 'annals build --select tag:daily'),
  runCommand('run', 'Build models, and record their reports', 'annals run --select fct_income'),
  runCommand('snapshot', 'Record what changed in the sources', 'annals snapshot --dry-run'),
  runCommand('seed', 'Load CSV files', 'annals seed --full-refresh'),
  runCommand('test', 'Run data tests', 'annals test --select orders'),
];
