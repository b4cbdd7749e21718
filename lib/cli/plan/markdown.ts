import type { Cell } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import type { PlannedPeriod } from '../../plan/compare-report.js';
import type { FigurePlan } from '../../plan/plan.js';
import { periodName } from '../../reports/read/periods.js';
import { NUMBER } from '../table.js';
import { printable } from '../terminal.js';
import { LEGEND, statusOf, summaryOf, tableOf } from './wording.js';

/** GitHub refuses a comment of over 65,536 characters. */
const LONGEST_COMMENT = 60_000;
const LONGEST_CELL = 200;
const LONGEST_MESSAGE = 2000;

/** Words and numbers, in which Markdown finds no markup, link or mention. */
const PLAIN = /^(?!.*www\.)[-+]?[\p{L}\p{N}]+((, |[ .,_-])[\p{L}\p{N}]+)*$/iu;

/** A comment for a pull request. Restated periods of all reports come first, so they are the last to be cut. */
export function planAsMarkdown(plan: FigurePlan): string {
  const messages = plan.reports.flatMap(({ name, warnings, error }) => [
    ...(error ? [`**Error** in ${inline(name)}: ${inline(error.message, LONGEST_MESSAGE)}`] : []),
    ...warnings.map((warning) => `**Warning** for ${inline(name)}: ${inline(warning, LONGEST_MESSAGE)}`),
  ]);
  const periods = plan.reports
    .flatMap(({ name, periods }) => periods.map((period) => ({ name, period })))
    .sort((one, other) => Number(other.period.restated) - Number(one.period.restated))
    .sort((one, other) => Number(other.period.material) - Number(one.period.material));
  const sections = [...messages, ...periods.map(({ name, period }) => sectionOf(name, period, plan.timezone))];
  let length = 0;
  const shown = sections.filter((section) => {
    length += section.length + 2;
    return length <= LONGEST_COMMENT;
  });
  const hidden = sections.length - shown.length;
  return [
    '### annals plan',
    `**${summaryOf(plan)}**`,
    ...shown,
    ...(hidden > 0
      ? [`A comment has no room for ${counted(hidden, 'more section')}. Run \`annals plan\` to see all.`]
      : []),
    ...(periods.some(({ period }) => tableOf(period).isSplit) ? [LEGEND] : []),
  ].join('\n\n');
}

function sectionOf(report: string, period: PlannedPeriod, timezone: string): string {
  const { header, rows, more } = tableOf(period);
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  const isNumeric = (index: number): boolean => rows.every((row) => NUMBER.test(row[index] || '0'));
  const table = [
    line(header.map(inTable)),
    line(header.map((_, index) => (isNumeric(index) ? '---:' : '---'))),
    ...rows.map((row) => line(row.map(inTable))),
  ];
  const subject = [report, ...(period.period.length > 0 ? [periodName(period.period, timezone)] : [])].map((text) =>
    inline(text),
  );
  return [`#### ${subject.join(', ')}: ${statusOf(period)}`, table.join('\n'), ...(more ? [more] : [])].join('\n\n');
}

/** Some renderers let a backslash cancel the escape of the bar after it, so a space of no width parts the two. */
function inTable(cell: Cell): string {
  return cell === null ? '∅' : inline(cell).replaceAll('\\|', '\\\u200b|').replaceAll('|', '\\|');
}

/** Users' text on one line. Only a code span keeps GitHub from linking it, or notifying someone whom it names. */
function inline(given: string, longest = LONGEST_CELL): string {
  const characters = [...printable(given).replace(/\s*\n\s*/g, ' ')];
  const text = characters.slice(0, longest).join('') + (characters.length > longest ? '…' : '');
  if (text === '' || PLAIN.test(text)) return text;
  const fence = '`'.repeat(1 + Math.max(0, ...Array.from(text.matchAll(/`+/g), ([run]) => run.length)));
  return `${fence} ${text} ${fence}`;
}
