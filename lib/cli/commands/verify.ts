import { Option } from 'commander';
import { z } from 'zod';
import { type Verification, verifyHistory } from '../../archive/verify/verify.js';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { scopeNameOf } from '../../run/open-session.js';
import { type CommandSpec, command, type Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { formatNode, runOutput } from '../run-output.js';
import { type Paint, printable } from '../terminal.js';

const MOST_SHOWN = 50;

export const verifyCommand: CommandSpec = command({
  usage: 'verify',
  summary: 'Check the archive, the database and the approvals against each other',
  details: `
    It reads the whole archive, and compares every row of history, the ledger and the approvals with it. It prints no
    row values, and exits with 1 on a problem. With --json, each of problems and warnings is {code, table, batch,
    message}.

    The codes of problems in a table are rows_changed, rows_added, rows_closed, columns_changed, table_lost and
    table_unreadable. In the ledger they are ledger_changed, ledger_behind, ledger_lost and approvals_changed. In the
    archive they are archive_damaged, erasure_unfinished, head_not_found and other_archive. suspected_copy and
    other_database_wrote say that a database may be a copy. What is not archived yet gives a warning.

    It also prints the archive's head, a hash that covers everything up to now. Keep that where nobody who can write
    the database and the archive can change it, and pass it as --expect-head later.`,
  example: 'annals verify --expect-head "$(cat head.txt)"',
  flags: [
    new Option('--expect-head <hash>', 'fail unless the archive still holds this head, printed by an earlier verify'),
    new Option('--archive-only', 'check the archive against itself, without any database'),
    new Option(
      '--run-key <key>',
      'with --stack: verify in the deployed function, once for this key, and wait for its end',
    ),
  ],
  options: z.object({
    expectHead: z
      .string()
      .trim()
      .toLowerCase()
      .regex(/^[\da-f]{64}$/, 'must be a hash of 64 hex digits')
      .optional(),
    archiveOnly: z.boolean().default(false),
    runKey: z.string().optional(),
  }),
  async run(invocation, _args, { expectHead, archiveOnly, runKey }) {
    if (runKey !== undefined) return verifyOnStack(invocation, runKey, archiveOnly || expectHead !== undefined);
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

async function verifyOnStack(invocation: Invocation, runKey: string, hasOtherFlags: boolean): Promise<Output> {
  const stack = hasOtherFlags ? undefined : await invocation.stack();
  if (!stack) {
    throw new UsageError(
      'bad_usage',
      '--run-key makes verify a run of the deployed function. It needs --stack, and takes neither --expect-head nor --archive-only.',
    );
  }
  const { runToEnd } = await import('../stack/remote-run.js');
  const note = (text: string): void => invocation.say(invocation.paint('dim', text));
  note(`Verifying on ${stack.outputs.Deployment}. Ctrl-C does not stop it, and the same command joins it again.`);
  const result = await runToEnd(stack, { command: 'verify', runKey }, () => note('It goes on in Step Functions.'));
  for (const node of result.nodes) invocation.say(formatNode(node, invocation.paint));
  return runOutput(invocation, result);
}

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
