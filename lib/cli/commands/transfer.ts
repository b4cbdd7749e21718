import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { transferOptions } from '../../project/transfer.js';
import { type CommandSpec, command } from '../command.js';
import { performRun, writingFlags, writingOptions } from './run.js';

export const transferCommand: CommandSpec = command({
  usage: 'transfer <id>',
  summary: "Move a table under its contract, by the transfer's name or the contract's id",
  example: 'annals transfer hot_storage1 --checks skip',
  flags: [
    new Option('--checks <run|skip>', 'skip the quality rules, on the record; rows are still validated'),
    new Option('--soda <name>', 'also run this Soda file of contracts/'),
    new Option('--from <table>', 'another source, of those under allow.from'),
    new Option('--to <table>', 'another target, of those under allow.to'),
    ...writingFlags('let an emptied source empty the target'),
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
