import { Option } from 'commander';
import { z } from 'zod';
import type { Row } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import type { Version } from '../../ledger/report-versions.js';
import {
  causesTitle,
  describeChange,
  describeMove,
  describeRows,
  searchNotes,
} from '../../reports/causes/describe-causes.js';
import { periodName } from '../../reports/read/periods.js';
import { type Explanation, explain, relevantLogicChanges } from '../../reports/replay/explain.js';
import type { RowChange } from '../../reports/replay/figures.js';
import type { LogicChange } from '../../reports/replay/logic-changes.js';
import { describeLogicChange } from '../../reports/replay/logic-changes.js';
import { describeObstacles } from '../../reports/replay/obstacles.js';
import { searchFlags, searchOptions, showSearch } from '../cause-search.js';
import { command, PERIOD_AND_VERSION_HELP } from '../command.js';
import { formatTable, signed, splitCells } from '../table.js';
import { type Paint, printable } from '../terminal.js';

const LINES_SHOWN = 50;
const EFFECTS_SHOWN = 8;

export const explainCommand = command({
  usage: 'explain <report> [period]',
  summary: 'Show why figures moved between two versions: the source rows, and the logic',
  details: `
    It splits the change of each figure in two. The part from data is what the old SQL makes of the new data, and the
    part from logic is the rest. It then lists the input rows behind the change, and the diff of the SQL and the
    seeds. For a report over sources, that needs track: true.

    If the search for causes reaches a limit, the remaining rows of each input are shown as one group. Each table
    shows ${LINES_SHOWN} lines, and --json has them all.

    ${PERIOD_AND_VERSION_HELP}`,
  example: 'annals explain income "January 2022" --from 1 --to 3',
  flags: [
    new Option(
      '--from <version>',
      'the earlier version (default: the approved one if it is earlier, else the one before --to)',
    ),
    new Option('--to <version>', 'the later version (default: the latest)'),
    ...searchFlags(),
  ],
  options: z.object({ from: z.string().optional(), to: z.string().optional(), ...searchOptions }),
  async run(invocation, [report = '', period], { from, to, ...budget }) {
    const session = await invocation.existingSession();
    const controls = { ...showSearch(invocation.status), ...budget };
    const explanation = await explain(session, { report, period, from, to }, controls);
    return {
      json: explanation,
      text: formatExplanation(explanation, session.project.manifest.timezone, invocation.paint),
    };
  },
});

function formatExplanation(explanation: Explanation, timezone: string, paint: Paint): string {
  const { report, period, from, to, changes, added, removed, obstacles, search, causes } = explanation;
  const section = (title: string, body: string): string => `${paint('bold', printable(title))}\n${body}`;
  const describe = ({ version, localTime, approved }: Version): string =>
    `version ${version} (${localTime}${approved ? ', approved' : ''})`;
  const subject = period.length > 0 ? `${report}, ${periodName(period, timezone)}` : report;

  return [
    section(subject, `From ${describe(from)} to ${describe(to)}`),
    changes.length + added.length + removed.length === 0 && 'The two versions hold the same figures.',
    changes.length > 0 && formatChanges(explanation, paint),
    added.length > 0 && section(`Rows added: ${added.length}`, formatRows(added, paint)),
    removed.length > 0 && section(`Rows removed: ${removed.length}`, formatRows(removed, paint)),
    obstacles.length > 0 &&
      section('The changes cannot be split into data and logic', printable(describeObstacles(obstacles))),
    (search?.changedRows || causes.length > 0) && section(causesTitle(explanation), formatCauses(explanation, paint)),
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
    const parts = isSplit ? splitCells(cause, data, logic) : [];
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

function formatCauses(explanation: Explanation, paint: Paint): string {
  const { causes } = explanation;
  const keys = Object.keys(causes[0]?.effects[0]?.key ?? {});
  const lines = causes.slice(0, LINES_SHOWN + 1).flatMap((cause): Row[] => {
    const changes = describeChange(cause);
    const effects = cause.effects.slice(0, EFFECTS_SHOWN).map((effect): Row => {
      const amount = effect.change === null ? describeMove(effect) : signed(effect.change);
      return [...Object.values(effect.key), effect.column ?? '(row)', amount];
    });
    const blank = [...keys.map(() => ''), '', ''];
    const more = cause.effects.length - effects.length;
    if (more > 0) effects.push([`… ${counted(more, 'more effect')}`, ...blank.slice(1)]);
    return Array.from({ length: Math.max(changes.length, effects.length) }, (_, index) => [
      ...(index === 0 ? [cause.input, describeRows(cause)] : ['', '']),
      changes[index] ?? '',
      ...(effects[index] ?? blank),
    ]);
  });
  const table =
    lines.length > 0 ? [limited(['input', 'row', 'what changed', ...keys, 'figure', 'effect'], lines, paint)] : [];
  return [...table, ...searchNotes(explanation).map((note) => paint('dim', note))].join('\n');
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

function limited(header: readonly string[], rows: readonly Row[], paint: Paint): string {
  const table = formatTable(header, rows.slice(0, LINES_SHOWN), paint);
  return rows.length > LINES_SHOWN ? `${table}\n… and more; --json has them all.` : table;
}
