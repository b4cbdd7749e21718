import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { transferOptions } from '../../project/transfer.js';
import { type CommandSpec, command } from '../command.js';
import { performRun, writingFlags, writingOptions } from './run.js';

export const transferCommand: CommandSpec = command({
  usage: 'transfer <id>',
  summary: "Move a table under its contract, by the transfer's name or the contract's id",
  details: `
    It copies the source, checks the copy against the contract, and then writes the target. It builds no models.
    --dry-run stops before the target is written.

    annals runs --contract ID lists each refusal, and each time that the checks were skipped.`,
  example: 'annals transfer hot_storage1 --checks skip',
  flags: [
    new Option(
      '--checks <run|skip>',
      'skip leaves out the quality rules, and records that; constraints are still checked (default: run)',
    ),
    new Option('--soda <name>', 'also run this Soda file of contracts/'),
    new Option('--from <table>', "another source, exactly as the transfer's allow.from lists it"),
    new Option('--to <table>', 'another target, exactly as its allow.to lists it'),
    ...writingFlags('delete more rows than max_deleted allows, or empty the target'),
  ],
  options: z.object({ ...writingOptions.shape, ...transferOptions.omit({ id: true }).shape }),
  run(invocation, [id], { checks, soda, from, to, ...given }) {
    if (!transferOptions.safeParse({ id }).success) {
      throw new UsageError(
        'bad_usage',
        'Name a transfer, or its contract. List them: annals ls -s resource_type:transfer',
      );
    }
    return performRun(invocation, { ...given, command: 'transfer', transfer: { id, checks, soda, from, to } });
  },
});
