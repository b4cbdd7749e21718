import { Option } from 'commander';
import { z } from 'zod';
import { type ErasePlan, eraseKeys } from '../../erasure/erase-keys.js';
import { counted } from '../../files/text/counted.js';
import { type CommandSpec, command } from '../command.js';
import { confirmed } from '../confirm.js';
import { eraseColumnsCommand, section, shortened, versionNames } from '../erase-columns.js';
import { deleteRowsCommand } from '../erase-rows.js';
import { printable } from '../terminal.js';

const ADVICE: Readonly<Record<string, string>> = {
  snapshot: 'a snapshot downstream: erase the key there too',
  tracked: "a report's tracked input, which keeps every column: erase the key there too, by this name",
  report: 'a report downstream, whose versions stay as they were recorded',
  incremental: 'an incremental model downstream, whose history stays as it was recorded',
  table: 'a table downstream: build it again, with --full-refresh if it is incremental',
  retired: 'a retired history of this snapshot: erase the key there too',
  seed: 'a seed that has the key: take it out of the file. The copies that reports have read stay',
  sql: 'a model whose recorded SQL has the key or a value',
  run: "a run's recorded request",
  period: "the name of a report's period",
  approval: "a comment or a signer in a report's approvals",
  contract: 'the recorded texts of a contract',
  reason: 'the reason of an earlier erasure or retirement',
};

export const eraseCommand: CommandSpec = command({
  usage: 'erase <snapshot> <key...>',
  summary: 'Forget a person for good, in the database and the archive',
  details: `
    SNAPSHOT is the snapshot or tracked input that lists the people. Give a value for each part of the key, with null
    for NULL. Several keys may follow each other.

    Most requests need --columns, which keeps the figures. With none of --columns, --delete-rows and --only-here, it
    deletes the key from this snapshot if no other history has its values, and otherwise changes nothing.
    --delete-rows may follow --columns, but not the reverse.

    It shows what it found and asks first. Without a terminal or --yes, it only shows that, and exits with 2. If it
    stops halfway, run the same command again.`,
  example: 'annals erase customers_snapshot 1042 --columns name,email --reason "request 2026-17"',
  flags: [
    new Option(
      '--columns <names>',
      "keep the rows, and replace these columns' values with tokens everywhere",
    ).conflicts(['onlyHere', 'deleteRows']),
    new Option('--delete-rows', "delete the person's rows from all history; figures change").conflicts('onlyHere'),
    new Option('--only-here', 'delete the key from this snapshot, even if other history has its values'),
    new Option(
      '--reason <text>',
      'why; it is kept for ever, so do not name the person (required, at most 2,000 characters)',
    ).makeOptionMandatory(),
    new Option('--by <name>', 'who (default: your user name)'),
    new Option('--match <column>', 'take the keys for values of this column, and erase each row that ever had one'),
    new Option('-y, --yes', 'do not ask first'),
  ],
  options: z.object({
    reason: z.string().trim().min(1, 'must not be empty').max(2000),
    by: z.string().trim().min(1, 'must not be empty').max(200).optional(),
    columns: z.string().optional(),
    match: z.string().optional(),
    deleteRows: z.boolean().default(false),
    onlyHere: z.boolean().default(false),
    yes: z.boolean().default(false),
  }),
  async run(invocation, [snapshot = '', ...values], { columns, reason, by, match, deleteRows, onlyHere, yes }) {
    if (columns !== undefined)
      return eraseColumnsCommand(invocation, { snapshot, values, match, reason, by }, { columns, yes });
    if (deleteRows) return deleteRowsCommand(invocation, { snapshot, values, match, reason, by }, yes);
    const { terminal, paint } = invocation;
    const confirm = async (plan: ErasePlan): Promise<boolean> =>
      yes || confirmed(terminal, [printable(`This erases ${extent(plan)} for good.`), ...consequences(plan)]);
    const request = { snapshot, values, match, onlyHere, reason, by, at: await invocation.at(), confirm };
    const erased = await eraseKeys(await invocation.historyProject(), await invocation.stores(), request);
    const files = `${counted(erased.filesRemoved, 'file')} left the archive`;
    const lines = [
      paint(
        'bold',
        erased.run ? `Erased ${printable(extent(erased))}, and ${files}.` : `That was erased before; ${files} now.`,
      ),
      ...consequences(erased),
      'annals cannot reach the source, other snapshots of it, backups and logs of the database, copies of the archive, or pages and evidence that it wrote earlier.',
    ];
    return { json: { status: 'success', ...erased }, text: lines.join('\n') };
  },
});

function extent({ snapshot, keys, versions }: ErasePlan): string {
  return `${counted(versions, 'version')} of ${counted(keys, 'key')} from ${snapshot}`;
}

function consequences({ unreplayable, remains }: ErasePlan): string[] {
  return [
    ...section('These report versions keep their rows, but can no longer be replayed:', versionNames(unreplayable)),
    ...section(
      'These may still hold the values:',
      shortened(remains.map(({ name, kind }) => `${name}, ${ADVICE[kind] ?? kind}`)),
    ),
  ];
}
