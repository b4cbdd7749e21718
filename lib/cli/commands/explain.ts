import { Option } from 'commander';
import { z } from 'zod';
import type { Cell, Row } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import type { Version } from '../../ledger/report-versions.js';
import { periodName } from '../../reports/read/periods.js';
import { type Explanation, explain, relevantLogicChanges } from '../../reports/replay/explain.js';
import type { RowChange } from '../../reports/replay/figures.js';
import type { LogicChange, SourceChanges } from '../../reports/replay/input-changes.js';
import { describeLogicChange } from '../../reports/replay/input-changes.js';
import { describeObstacles } from '../../reports/replay/obstacles.js';
import { command } from '../command.js';
import { formatTable } from '../table.js';
import { type Paint, printable } from '../terminal.js';

const LINES_SHOWN = 50;

export const explainCommand = command({
  usage: 'explain <report> [period]',
  summary: 'Show why figures moved between two versions: data, logic or both',
  example: 'annals explain income "January 2022" --from 1 --to 3',
  flags: [
    new Option('--from <version>', 'default: the approved version, or the one before --to'),
    new Option('--to <version>', 'default: the latest version'),
  ],
  options: z.object({ from: z.string().optional(), to: z.string().optional() }),
  async run(invocation, [report = '', period], versions) {
    const explanation = await explain(await invocation.existingSession(), { report, period, ...versions });
    return { json: explanation, text: formatExplanation(explanation, invocation.paint) };
  },
});

function formatExplanation(explanation: Explanation, paint: Paint): string {
  const { report, period, from, to, changes, added, removed, obstacles, sources } = explanation;
  const section = (title: string, body: string): string => `${paint('bold', printable(title))}\n${body}`;
  const describe = ({ version, localTime, approved }: Version): string =>
    `version ${version} (${localTime}${approved ? ', approved' : ''})`;
  const subject = period.length > 0 ? `${report}, ${periodName(period)}` : report;

  return [
    section(subject, `From ${describe(from)} to ${describe(to)}`),
    changes.length + added.length + removed.length === 0 && 'The two versions hold the same figures.',
    changes.length > 0 && formatChanges(explanation, paint),
    added.length > 0 && section(`Rows added: ${added.length}`, formatRows(added, paint)),
    removed.length > 0 && section(`Rows removed: ${removed.length}`, formatRows(removed, paint)),
    obstacles.length > 0 &&
      section('The changes cannot be split into data and logic', printable(describeObstacles(obstacles))),
    ...sources.map((source) =>
      section(`Data: ${counted(source.count, 'row')} changed in ${source.snapshot}`, formatSource(source, paint)),
    ),
    ...relevantLogicChanges(explanation).map((change) =>
      section(`Logic: ${describeLogicChange(change)}`, formatDiff(change, paint)),
    ),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function formatChanges({ changes, obstacles, from, to }: Explanation, paint: Paint): string {
  const keys = Object.keys(changes[0]?.key ?? {});
  const isSplit = obstacles.length === 0;
  const rows = changes.map(({ key, column, change, data, logic, cause, ...values }) => {
    const part = (amount: Cell, name: string): string =>
      amount === null ? (cause === name || cause === 'both' ? 'yes' : '') : signed(amount);
    const parts = isSplit ? [part(data, 'data'), part(logic, 'logic')] : [];
    return [...Object.values(key), column, values.from, values.to, change === null ? '' : signed(change), ...parts];
  });
  const header = [...keys, 'figure', `version ${from.version}`, `version ${to.version}`, 'change'];
  const table = limited([...header, ...(isSplit ? ['from data', 'from logic'] : [])], rows, paint);
  const legend = `From data: what the logic of version ${from.version} makes of the data of version ${to.version}. From logic: the rest.`;
  return isSplit ? `${table}\n${paint('dim', legend)}` : table;
}

function formatRows(changes: readonly RowChange[], paint: Paint): string {
  const isSplit = changes.some(({ cause }) => cause !== null);
  const rows = changes.map(({ row, cause }) => [...Object.values(row), ...(isSplit ? [cause] : [])]);
  return limited([...Object.keys(changes[0]?.row ?? {}), ...(isSplit ? ['because of'] : [])], rows, paint);
}

function formatSource({ rows, count }: SourceChanges, paint: Paint): string {
  const lines = rows.flatMap(({ key, change, columns }): Row[] => {
    const names = Object.values(key);
    if (change === 'changed') {
      return columns.map(({ column, from, to }, index) => [
        ...names.map((name) => (index === 0 ? name : '')),
        column,
        from,
        to,
      ]);
    }
    const values = columns.map(({ column, from, to }) => `${column}=${from ?? to}`).join(', ');
    return [[...names, `(row ${change})`, change === 'removed' ? values : '', change === 'added' ? values : '']];
  });
  const more = count > rows.length ? `; --json has the first ${rows.length} rows.` : undefined;
  return limited([...Object.keys(rows[0]?.key ?? {}), 'column', 'was', 'is'], lines, paint, more);
}

function formatDiff({ diff }: LogicChange, paint: Paint): string {
  const lines = printable(diff).split('\n');
  const painted = lines.slice(1, LINES_SHOWN + 1).map((line) => {
    if (line.startsWith('@@')) return paint('dim', '  …');
    const spaced = `${line.charAt(0)} ${line.slice(1)}`.trimEnd();
    return line.startsWith('+') ? paint('green', spaced) : line.startsWith('-') ? paint('red', spaced) : spaced;
  });
  if (painted.length === 0) return lines.join('\n');
  return [...painted, ...(lines.length > LINES_SHOWN + 1 ? ['… and more; --json has it all.'] : [])].join('\n');
}

function limited(
  header: readonly string[],
  rows: readonly Row[],
  paint: Paint,
  more = '; --json has them all.',
): string {
  const table = formatTable(header, rows.slice(0, LINES_SHOWN), paint);
  return rows.length > LINES_SHOWN ? `${table}\n… and more${more}` : table;
}

function signed(amount: string): string {
  return /^[\d.]*[1-9]/.test(amount) ? `+${amount}` : amount;
}
