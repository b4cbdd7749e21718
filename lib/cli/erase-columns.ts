/** What `annals erase --columns` asks and prints, and the parts of that which `--delete-rows` shares. */
import {
  type ColumnsPlan,
  type ColumnsRequest,
  type ErasedColumns,
  eraseColumns,
} from '../erasure/tokens/erase-columns.js';
import type { Unreached } from '../erasure/tokens/overview.js';
import { UsageError } from '../errors.js';
import { counted } from '../files/text/counted.js';
import type { Stores } from '../history/session.js';
import type { ReportVersion } from '../ledger/erasures.js';
import { listOfNames } from '../reports/approvals/wording.js';
import { confirmed } from './confirm.js';
import type { Invocation } from './invocation.js';
import { formatTable } from './table.js';
import { type Paint, printable } from './terminal.js';

const MOST_SHOWN = 20;

export const KINDS: Readonly<Record<string, string>> = {
  tracked: 'tracked input',
  incremental: 'history model',
  seed: 'stored seed',
  sql: 'stored SQL',
  contract: 'recorded contract',
  run: "run's request",
};

export const ADVICE: Readonly<Record<Unreached['kind'], string>> = {
  source: 'the source. Later runs give its values the same tokens',
  copy: 'a table that follows the source or that dbt built. Build it again once its inputs are erased',
  seed: "the seed's file. Later loads give its values the same tokens",
  sql: "the node's file, which has a value in its SQL. Later runs read the token in its place",
  period: "the name of a report's period, which its versions and approvals go by",
  approval: 'a comment or a signer in its approvals, which cannot change',
  contract: "the contract's file. Later versions are recorded with the tokens",
  reason: 'the reason of an earlier erasure or retirement',
  foreign:
    "its rows with this key, which its addresses show to be another system's. If they are the person's, erase them there with --match",
  lost: 'a history whose table is gone. Its archive was searched only for distinctive values',
};

export async function eraseColumnsCommand(
  invocation: Invocation,
  request: Omit<ColumnsRequest, 'columns' | 'confirm' | 'at'>,
  { columns: list, yes }: { readonly columns: string; readonly yes: boolean },
): Promise<{ json: object; text: string }> {
  const { terminal, paint } = invocation;
  const columns = list
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean);
  if (columns.length === 0) throw new UsageError('bad_usage', '--columns needs names, as in --columns name,email');
  let wasShown = false;
  const confirm = async (plan: ColumnsPlan): Promise<boolean> => {
    wasShown = !yes;
    return (
      yes || confirmed(terminal, [`This replaces ${extent(plan)} with tokens, for good.`, ...details(plan, paint)])
    );
  };
  const asked = { ...request, columns, at: await invocation.at(), confirm };
  const erased = await eraseColumns(await invocation.historyProject(), await storesToErase(invocation), asked);
  const done = doneAfter(`Replaced ${extent(erased)} with tokens.`, erased);
  const text = [...(wasShown ? [] : details(erased, paint)), paint('bold', done)].join('\n\n');
  return { json: { status: 'success', ...erased }, text };
}

export async function storesToErase(invocation: Invocation): Promise<Stores> {
  const given = await invocation.stores();
  return { ...given, approvals: (await (await invocation.stack())?.relayedApprovals()) ?? given.approvals };
}

export function doneAfter(
  change: string,
  erased: Pick<ErasedColumns, 'run' | 'filesRemoved' | 'approvalEvents'>,
): string {
  return [
    erased.run ? change : 'That was erased before.',
    `${counted(erased.filesRemoved, 'object')} left the archive.`,
    ...(erased.approvalEvents > 0 ? [`${counted(erased.approvalEvents, 'new digest')} went into the approvals.`] : []),
  ].join(' ');
}

export function unreachedSection(unreached: readonly Unreached[], advice: typeof ADVICE): string[] {
  return section('annals cannot reach:', [
    ...shortened(unreached.map(({ name, kind }) => `${name}: ${advice[kind]}`)),
    'backups and logs of the database, and copies of the database or the archive',
    'exports: the targets of transfers, and pages, evidence and files that annals wrote earlier, such as those in target/',
  ]);
}

function extent({ snapshot, keys, columns }: ColumnsPlan): string {
  return printable(`the values of ${listOfNames(columns)} for ${counted(keys, 'key')} of ${snapshot}`);
}

function details(plan: ColumnsPlan, paint: Paint): string[] {
  const rows = plan.found.map(({ table, kind, column, rows }) => [
    table,
    KINDS[kind] ?? kind,
    column ?? '',
    String(rows),
  ]);
  return [
    ...(rows.length > 0 ? [formatTable(['found in', 'kind', 'column', 'rows'], rows, paint)] : []),
    ...section('These snapshots run first, to empty their capture logs:', plan.logs),
    ...(plan.replayed > 0
      ? [`${counted(plan.replayed, 'report version replays', 'report versions replay')} with the tokens.`]
      : []),
    ...section(
      'These report versions keep their figures, but will no longer replay, as when the logic reads an erased value. The next run may restate them:',
      versionNames(plan.unreplayable),
    ),
    ...section(
      'These report versions could not be checked, since they do not replay today either:',
      versionNames(plan.unchecked),
    ),
    ...unreachedSection(plan.unreached, ADVICE),
  ];
}

export function versionNames(versions: readonly ReportVersion[]): string[] {
  return shortened(versions.map(({ report, period, version }) => `${report}, ${period}, version ${version}`));
}

export function shortened(items: readonly string[]): string[] {
  return items.length > MOST_SHOWN
    ? [...items.slice(0, MOST_SHOWN), `and ${items.length - MOST_SHOWN} more`]
    : [...items];
}

export function section(title: string, items: readonly string[]): string[] {
  return items.length === 0 ? [] : [[title, ...items.map((item) => `  ${printable(item)}`)].join('\n')];
}
