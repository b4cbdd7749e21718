import { Option } from 'commander';
import { z } from 'zod';
import { type Verification, verifyHistory } from '../../archive/verify/verify.js';
import { counted } from '../../files/text/counted.js';
import { scopeNameOf } from '../../run/open-session.js';
import { type CommandSpec, command } from '../command.js';
import { type Paint, printable } from '../terminal.js';

const MOST_SHOWN = 50;

export const verifyCommand: CommandSpec = command({
  usage: 'verify',
  summary: 'Check the archive, the database and the approvals against each other',
  example: 'annals verify --expect-head "$(cat head.txt)"',
  flags: [
    new Option('--expect-head <hash>', 'fail unless the archive still holds this head, printed by an earlier verify'),
    new Option('--archive-only', 'check the archive against itself, without any database'),
  ],
  options: z.object({
    expectHead: z
      .string()
      .trim()
      .toLowerCase()
      .regex(/^[\da-f]{64}$/, 'must be a hash of 64 hex digits')
      .optional(),
    archiveOnly: z.boolean().default(false),
  }),
  async run(invocation, _args, { expectHead, archiveOnly }) {
    const name = scopeNameOf(await invocation.historyProject());
    const sources = archiveOnly
      ? { archive: await invocation.archive() }
      : await invocation.stores({ mayBeLost: true });
    invocation.status.show(() => 'Reading the archive…');
    const result = await verifyHistory(sources, name, { expectHead });
    for (const { message } of result.warnings.slice(0, MOST_SHOWN)) invocation.warn(message);
    return { json: result, text: format(result, archiveOnly, invocation.paint), failed: result.status !== 'success' };
  },
});

function format({ problems, warnings, archived, head }: Verification, archiveOnly: boolean, paint: Paint): string {
  if (problems.length === 0 && warnings.some(({ code }) => code === 'not_archived'))
    return 'There is nothing to compare.';
  const extent = [
    counted(archived.tables, 'table'),
    counted(archived.batches, 'batch', 'batches'),
    `${counted(archived.rows, 'row')} in ${counted(archived.files, 'file')}`,
  ].join(', ');
  const verdict = archiveOnly ? 'The archive is intact' : 'The archive and the database agree';
  const hidden = problems.length - MOST_SHOWN;
  return [
    ...problems.slice(0, MOST_SHOWN).map(({ message }) => `${paint('red', 'FAIL')}  ${printable(message)}`),
    ...(hidden > 0 ? [`      and ${hidden} more, which --json lists.`] : []),
    problems.length === 0
      ? paint('green', `${verdict}: ${extent}.`)
      : paint('red', `\n${counted(problems.length, 'problem')} in ${extent}.`),
    ...(head ? [`Head: ${head.hash}`] : []),
  ].join('\n');
}
