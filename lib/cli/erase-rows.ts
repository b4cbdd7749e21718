/** What `annals erase --delete-rows` asks and prints. */
import type { EraseRequest } from '../erasure/request.js';
import { deleteRows, type RowsPlan } from '../erasure/rows/delete-rows.js';
import { counted } from '../files/text/counted.js';
import { confirmed } from './confirm.js';
import { ADVICE, doneAfter, KINDS, section, storesToErase, unreachedSection, versionNames } from './erase-columns.js';
import type { Invocation } from './invocation.js';
import { formatTable } from './table.js';
import { type Paint, printable } from './terminal.js';

const ROWS_ADVICE: typeof ADVICE = {
  ...ADVICE,
  source: "the source. Later runs leave the person's rows out of history",
  seed: "the seed's file. Later loads leave the person's rows out",
  contract: 'the recorded texts of the contract. Only --columns reaches them, and only before the rows are deleted',
  sql: 'stored SQL that has a value. Only --columns reaches it, and only before the rows are deleted',
};

export async function deleteRowsCommand(
  invocation: Invocation,
  request: Omit<EraseRequest<RowsPlan>, 'confirm' | 'at'>,
  yes: boolean,
): Promise<{ json: object; text: string }> {
  const { terminal, paint } = invocation;
  const confirm = async (plan: RowsPlan): Promise<boolean> =>
    yes ||
    confirmed(terminal, [`This deletes ${extent(plan)}, for good. Figures will change.`, ...details(plan, paint)]);
  const asked = { ...request, at: await invocation.at(), confirm };
  const erased = await deleteRows(await invocation.historyProject(), await storesToErase(invocation), asked);
  const done = doneAfter(`Deleted ${extent(erased)}.`, erased);
  const text = [...(yes && erased.run ? details(erased, paint) : []), paint('bold', done)].join('\n\n');
  return { json: { status: 'success', ...erased }, text };
}

function extent({ snapshot, keys }: RowsPlan): string {
  return printable(`the rows of ${counted(keys, 'key')} of ${snapshot} everywhere`);
}

function details(plan: RowsPlan, paint: Paint): string[] {
  const rows = plan.deleted.map(({ table, kind, rows }) => [table, KINDS[kind] ?? kind, String(rows)]);
  return [
    formatTable(['deleted from', 'kind', 'rows'], rows, paint),
    ...section(
      "These rows are someone else's and stay, though they quote the person. To replace those values, erase with --columns first:",
      plan.mentions.map(({ table, rows }) => `${table}: ${counted(rows, 'row')}`),
    ),
    ...(plan.replayed > 0
      ? [`${counted(plan.replayed, 'report version replays', 'report versions replay')} without the rows.`]
      : []),
    ...section(
      'These report versions have totals that include the person. They keep those, and will no longer replay. The next run may restate them:',
      versionNames(plan.unreplayable),
    ),
    ...section(
      'These report versions could not be checked, since they do not replay today either:',
      versionNames(plan.unchecked),
    ),
    ...unreachedSection(plan.unreached, ROWS_ADVICE),
  ];
}
