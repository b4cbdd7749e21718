import { Option } from 'commander';
import { z } from 'zod';
import { type ErasePlan, eraseKeys } from '../../erasure/erase-keys.js';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { type CommandSpec, command } from '../command.js';
import { eraseColumnsCommand } from '../erase-columns.js';
import { printable } from '../terminal.js';

const MOST_SHOWN = 20;

const ADVICE: Readonly<Record<string, string>> = {
  snapshot: 'a snapshot downstream: erase the key there too',
  tracked: "a report's tracked input, which keeps every column: erase the key there too, by this name",
  report: 'a report downstream, whose versions stay as they were recorded',
  incremental: 'an incremental model downstream, whose history stays as it was recorded',
  table: 'a table downstream: build it again, with --full-refresh if it is incremental',
  retired: 'a retired history of this snapshot: erase the key there too',
  seed: 'a seed that has the key: take it out of the file. The copies that reports have read stay',
  sql: 'a model whose recorded SQL has the key',
};

export const eraseCommand: CommandSpec = command({
  usage: 'erase <snapshot> <key...>',
  summary: "Forget a key's versions for good, in the database and the archive",
  example: 'annals erase customers_snapshot 1042 --reason "request 2026-17"',
  flags: [
    new Option(
      '--columns <names>',
      "keep the rows, and replace these columns' values with tokens everywhere",
    ).conflicts('onlyHere'),
    new Option('--reason <text>', 'why; it is kept for ever, so do not name the person').makeOptionMandatory(),
    new Option('--by <name>', 'who (default: your user name)'),
    new Option('--match <column>', 'in a tracked input, erase each row that ever had one of the values in this column'),
    new Option('--only-here', 'delete the key from this snapshot, even if other history has its values'),
    new Option('-y, --yes', 'do not ask first'),
  ],
  options: z.object({
    reason: z.string().trim().min(1, 'must not be empty').max(2000),
    by: z.string().trim().min(1, 'must not be empty').max(200).optional(),
    columns: z.string().optional(),
    match: z.string().optional(),
    onlyHere: z.boolean().default(false),
    yes: z.boolean().default(false),
  }),
  async run(invocation, [snapshot = '', ...values], { columns, reason, by, match, onlyHere, yes }) {
    if (columns !== undefined)
      return eraseColumnsCommand(invocation, { snapshot, values, match, reason, by }, { columns, yes });
    const { terminal, paint } = invocation;
    const confirm = async (plan: ErasePlan): Promise<boolean> => {
      if (yes) return true;
      const question = [`This erases ${extent(plan)} for good.`, ...consequences(plan)].join('\n');
      if (!terminal.ask) throw new UsageError('confirmation_needed', `${question}\nAdd --yes to go ahead.`);
      return /^y(es)?$/i.test((await terminal.ask(`${printable(question)}\nErase? [y/N] `)).trim());
    };
    const request = { snapshot, values, match, onlyHere, reason, by, at: await invocation.at(), confirm };
    const erased = await eraseKeys(await invocation.historyProject(), await invocation.stores(), request);
    const files = `${counted(erased.filesRemoved, 'file')} left the archive`;
    const lines = [
      paint(
        'bold',
        erased.run
          ? `Erased ${printable(extent(erased))}, and ${files}.`
          : `${match ? 'No row has such a value' : 'That was erased before'}; ${files} now.`,
      ),
      ...consequences(erased).map(printable),
      'annals cannot reach the source, other snapshots of it, backups and logs of the database, copies of the archive, or pages and evidence that it wrote earlier.',
    ];
    return { json: { status: 'success', ...erased }, text: lines.join('\n') };
  },
});

function extent({ snapshot, keys, versions }: ErasePlan): string {
  return `${counted(versions, 'version')} of ${counted(keys, 'key')} from ${snapshot}`;
}

function consequences({ unreplayable, remains }: ErasePlan): string[] {
  const section = (title: string, items: readonly string[]): string[] => {
    const more = items.length > MOST_SHOWN ? [`and ${items.length - MOST_SHOWN} more`] : [];
    return items.length === 0 ? [] : [title, ...[...items.slice(0, MOST_SHOWN), ...more].map((item) => `  ${item}`)];
  };
  return [
    ...section(
      'These report versions keep their rows, but can no longer be replayed:',
      unreplayable.map(({ report, period, version }) => `${report}, ${period}, version ${version}`),
    ),
    ...section(
      'These may still hold the values:',
      remains.map(({ name, kind }) => `${name}, ${ADVICE[kind] ?? kind}`),
    ),
  ];
}
