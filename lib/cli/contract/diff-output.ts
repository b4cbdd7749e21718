import { type ContractDiff, majorOf } from '../../contracts/diff/diff-contracts.js';
import { type Paint, printable } from '../terminal.js';

type DiffWithDependants = ContractDiff & { readonly dependants: readonly string[] };

const NO_CHANGES = 'No contract changed.';

export function formatDiffs(diffs: readonly DiffWithDependants[], paint: Paint): string {
  const sections = diffs.map((diff) => [
    paint('bold', printable(headingOf(diff))),
    ...diff.changes.map(({ breaking, where, what, notice }) => {
      const mark = breaking ? paint('red', 'BREAKING') : paint('green', 'ok      ');
      return `${mark}  ${printable(`${where}: ${what}.${notice ? ` ${notice}` : ''}`)}`;
    }),
    ...factsOf(diff).map(([label, text]) => printable(`${label}: ${text}`)),
    paint(diff.allowed ? 'bold' : 'red', printable(verdictOf(diff))),
  ]);
  return sections.map((lines) => lines.join('\n')).join('\n\n') || NO_CHANGES;
}

export function markdownOf(diffs: readonly DiffWithDependants[]): string {
  const sections = diffs.map((diff) => [
    `### Contract ${escapeMarkdown(headingOf(diff))}`,
    `**${escapeMarkdown(verdictOf(diff))}**`,
    [
      '| Change | Where | What |',
      '| --- | --- | --- |',
      ...diff.changes.map(({ breaking, where, what, notice = '' }) => {
        return `| ${breaking ? '**breaking**' : 'compatible'} | ${codeSpan(where)} | ${escapeMarkdown(`${what}. ${notice}`.trim())} |`;
      }),
    ].join('\n'),
    ...(diff.team ? [`Team: ${escapeMarkdown(diff.team)}`] : []),
    ...(diff.dependants.length > 0 ? [`Dependent nodes: ${diff.dependants.map(codeSpan).join(', ')}`] : []),
  ]);
  return sections.flat().join('\n\n') || NO_CHANGES;
}

function headingOf({ contract, from, to }: DiffWithDependants): string {
  return `${contract} ${[...new Set([from ?? to, to ?? from])].join(' → ')}`.trim();
}

function factsOf({ team, dependants }: DiffWithDependants): string[][] {
  return [
    ['Team', team ?? ''],
    ['Dependent nodes', dependants.join(', ')],
  ].filter(([, text]) => text);
}

function verdictOf({ breaking, allowed, from, to }: DiffWithDependants): string {
  if (!breaking) return 'Nothing breaks.';
  if (from === null && to === null) return 'This loosens the checks. A Soda file has no version to say so.';
  if (allowed) return 'This breaks consumers, as the new major version says.';
  if (to === null) return 'This breaks consumers. Set status: retired in a new major version before you remove it.';
  const major = majorOf(from);
  return `This breaks consumers. Give it a new major version${Number.isNaN(major) ? '' : `, such as ${major + 1}.0.0`}.`;
}

/** An underscore within a word is no markup. */
function escapeMarkdown(text: string): string {
  return oneLine(text).replace(/[\\`*[\]<>|&~#]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, '\\$&');
}

function codeSpan(text: string): string {
  return text.includes('`') ? escapeMarkdown(text) : `\`${oneLine(text).replaceAll('|', '\\|')}\``;
}

function oneLine(text: string): string {
  return printable(text.replace(/\s+/g, ' '));
}
