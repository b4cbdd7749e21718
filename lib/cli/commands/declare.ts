import { Option } from 'commander';
import { z } from 'zod';
import { NEW_ARCHIVE_COMMAND } from '../../archive/errors.js';
import { UsageError } from '../../errors.js';
import { type Declared, declareCopy, declareMoved } from '../../run/declare.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { type CommandSpec, command } from '../command.js';
import { printable } from '../terminal.js';

export const declareCommand: CommandSpec = command({
  usage: 'declare <copy|moved>',
  summary: 'Say that this database is a copy, or that the original has moved here',
  details: `
    A history belongs to the database of its first run. In any other, runs fail with suspected_copy until you run this
    there, with the same --db or --stack.

    copy gives the database a history and approvals of its own, and cannot be taken back. It then has no archive,
    unless you give an empty --archive, or a --stack with its own bucket.

    moved makes it the original. If it came from a backup, run annals restore before any other run.`,
  example: 'annals declare copy --db "$STAGING"',
  flags: [new Option('--force', 'declare a copy although nothing suggests that it is one')],
  options: z.object({ force: z.boolean().default(false) }),
  async run(invocation, [truth], { force }) {
    if (truth !== 'copy' && (truth !== 'moved' || force)) {
      throw new UsageError('bad_usage', 'Write: annals declare copy [--force], or annals declare moved');
    }
    const { archive, stack } = invocation.options;
    const [project, stores] = [await invocation.historyProject(), await invocation.stores()];
    const declared =
      truth === 'moved'
        ? await declareMoved(project, stores)
        : await declareCopy(project, stores, { force, startsArchive: (archive ?? stack) !== undefined });
    for (const warning of declared.warnings) invocation.warn(warning);
    return { json: declared, text: printable(describe(declared)), failed: declared.status !== 'success' };
  },
});

function describe({ isCopy, archive, approvals }: Declared): string {
  return [
    isCopy ? 'This database is a copy, with a history of its own from here on.' : 'This database is the original.',
    archive === NO_ARCHIVE ? `It has no archive. To start one: ${NEW_ARCHIVE_COMMAND}` : `Its archive is ${archive}.`,
    `Its record of approvals is ${approvals}.`,
  ].join('\n');
}
