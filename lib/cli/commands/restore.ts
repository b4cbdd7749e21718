import { Option } from 'commander';
import { z } from 'zod';
import { type RestoredTable, restoreHistory } from '../../archive/restore/restore.js';
import { startNewArchive } from '../../archive/write/new-archive.js';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { scopeNameOf } from '../../run/open-session.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { type CommandSpec, command, type Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';

export const restoreCommand: CommandSpec = command({
  usage: 'restore',
  summary: 'Bring back from the archive the history that the database lacks',
  details: `
    It rebuilds an empty database, adds what an older backup lacks, or rebuilds a lost table. It never overwrites:
    rename a damaged table first. If it is stopped, run it again, because runs are refused until it has finished.

    From a damaged archive, it restores what is whole, names the rest, and exits with 1. Models, seeds, indexes and
    grants come back with the next annals build.

    With --accept-loss, a table lacks the rows of a lost file, and ends before a lost entry. Versions that read a lost
    seed cannot be replayed, and a report's approvals end before a lost one. After a lost entry, runs fail until you
    start a new archive. Keep the damaged one, which still has the later batches.

    For a drill, restore into an empty database and run annals verify there. Neither changes the archive.

    Without --select or --as-copy, the history keeps to the archive and approvals store that you give. To stop
    archiving, pass --new-archive --archive none.`,
  example: 'annals restore --archive s3://my-bucket/annals',
  flags: [
    new Option('-s, --select <tables...>', 'only these lost snapshots, reports or incremental models'),
    new Option('--accept-loss', 'go on without what is damaged or missing in the archive, and lost in the database'),
    new Option('--as-copy', 'into an empty database, for staging: declare it a copy, which has no archive to verify'),
    new Option('--accept-other-database', 'also restore what another database wrote to the archive'),
    new Option('--new-archive', 'the other way round: write all history to an empty archive, and keep to that one'),
  ],
  options: z.object({
    select: z.array(z.string()).default([]),
    acceptLoss: z.boolean().default(false),
    asCopy: z.boolean().default(false),
    acceptOtherDatabase: z.boolean().default(false),
    newArchive: z.boolean().default(false),
  }),
  async run(invocation, _args, { newArchive, ...options }) {
    const { select, acceptLoss, asCopy, acceptOtherDatabase } = options;
    if (newArchive && (select.length > 0 || acceptLoss || asCopy || acceptOtherDatabase)) {
      throw new UsageError('bad_usage', '--new-archive takes no other flag of restore.');
    }
    const { target } = (await invocation.historyProject()).manifest;
    if (target.isDisposable) {
      throw new UsageError(
        'bad_usage',
        `The target ${target.name} is disposable, and has no archive. Run annals build.`,
      );
    }
    if (newArchive) return writeNewArchive(invocation);

    const { paint } = invocation;
    const onTable = ({ kind, name, relation, batches }: RestoredTable): void => {
      const facts = paint('dim', printable(`${counted(batches, 'batch', 'batches')} into ${relation}`));
      invocation.say(`${paint('green', 'ok'.padEnd(6))} ${kind.padEnd(9)} ${printable(name)}  ${facts}`);
    };
    const name = scopeNameOf(await invocation.historyProject());
    const restored = await restoreHistory(await invocation.stores({ mayBeLost: true }), name, { ...options, onTable });
    for (const warning of restored.warnings) invocation.warn(warning);
    const parts = [
      counted(restored.tables.length, 'table'),
      restored.journalEntries > 0 && 'the ledger',
      restored.approvals > 0 && counted(restored.approvals, 'approval event'),
    ];
    const summary = paint(
      'bold',
      `Restored ${new Intl.ListFormat('en').format(parts.filter((part) => part !== false))}.`,
    );
    if (restored.suspectedCopy) invocation.warn(restored.suspectedCopy);
    // A declared copy has no archive, so verify would have nothing to compare.
    const checks = asCopy ? '' : `annals verify, ${restored.suspectedCopy ? 'annals declare, ' : ''}then `;
    return {
      json: { status: 'success', ...restored },
      text: `\n${summary} Next: ${checks}annals build for models, indexes and grants.`,
    };
  },
});

async function writeNewArchive(invocation: Invocation): Promise<Output> {
  const session = await invocation.existingSession();
  const { warnings } = await startNewArchive(session);
  for (const warning of warnings) invocation.warn(warning);
  const { location } = session.archive;
  const failed = warnings.length > 0;
  return {
    json: { status: failed ? 'error' : 'success', archive: location, warnings },
    text:
      location === NO_ARCHIVE
        ? 'This history is no longer archived. What an earlier archive holds stays there.'
        : `The archive is now ${printable(location)}. Head hashes from the earlier one do not hold for it.`,
    failed,
  };
}
