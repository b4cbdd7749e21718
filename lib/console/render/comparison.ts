import type { Cell } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import { describeChange, describeMove, describeRows } from '../../reports/causes/describe-causes.js';
import type { RowChange } from '../../reports/replay/figures.js';
import type { LogicChange } from '../../reports/replay/logic-changes.js';
import { describeLogicChange } from '../../reports/replay/logic-changes.js';
import { type Excerpt, excerpt } from '../excerpt.js';
import { type Content, html } from '../frame/html.js';
import type { DataCauses, Differences, VersionComparison } from '../gather/comparisons.js';
import type { PeriodDetail } from '../gather/reports.js';
import { LIMITS } from '../limits.js';
import { MOVE_NAMES, waterfallChart } from './bar-charts.js';
import { commandLine, periodWords } from './commands.js';
import { clipped, figure, grouped, keyName, signed, value } from './format.js';
import { callout, collapsible, leftOut, note, omittedNote, seeCommand, table } from './parts.js';

const REASONS = {
  size: `this comparison, because a version has over ${grouped(LIMITS.comparedRows)} rows.`,
  budget: 'this comparison, to keep the site quick to write.',
};

/** Why the figures moved between two versions: the sums, the rows, and what changed in the data and the SQL. */
export function renderComparison({ report, period }: PeriodDetail, { from, to, outcome }: VersionComparison): Content {
  const words = [report.name, ...periodWords(period.values)];
  const line = commandLine('explain', ...words, '--from', String(from.version), '--to', String(to.version), '--json');
  const advice = seeCommand(line);
  if ('leftOut' in outcome) return leftOut(html`${REASONS[outcome.leftOut]} ${advice}`);
  if ('problem' in outcome)
    return callout('bad', html`<b>They could not be compared.</b> ${clipped(outcome.problem, 1000)}`);

  const { changes, added, removed, obstacles, data, logic } = outcome;
  const ends = [`Version ${from.version}`, `Version ${to.version}`] as const;
  const reasons = obstacles.map(({ message }) => html` ${message}`);
  return [
    changes.total + added.total + removed.total === 0 && html`<p>The two versions hold the same figures.</p>`,
    obstacles.length > 0 && callout('warn', html`<b>The changes cannot be split into data and logic.</b>${reasons}`),
    outcome.depth === 'versions' &&
      leftOut(
        html`the split into data and logic, and the rows that moved the figures, to keep the site quick to write. ${advice}`,
      ),
    waterfalls(outcome, ends, Math.max(from.rows, to.rows) > 1),
    changes.total > 0 && [
      html`<h3>Changed rows</h3>`,
      changesTable(outcome, ends),
      omittedNote(changes, 'changes, none larger than these', advice),
    ],
    wholeRows('Rows added', added, advice),
    wholeRows('Rows removed', removed, advice),
    data && causesTable(data, advice),
    logic.shown.map((change) => diffOf(change, advice)),
    omittedNote(logic, 'models and seeds that changed', advice),
  ];
}

function waterfalls(differences: Differences, ends: readonly [string, string], isSum: boolean): Content {
  const all = differences.waterfalls;
  if (all.length === 0) return false;
  const charts = all.map((one) => waterfallChart(isSum ? `${one.figure}, sum of all rows` : one.figure, one, ends));
  const causes = [...new Set(all.flatMap(({ moves }) => moves.map(({ cause }) => cause)))];
  const headings = [ends[0], ...causes.map((cause) => MOVE_NAMES[cause]), ends[1]].map((figures) => ({ figures }));
  const rows = all.map(({ figure: name, from, moves, to }) => [
    name,
    figure(from),
    ...causes.map((wanted) => figure(moves.find(({ cause }) => cause === wanted)?.amount ?? '0', signed)),
    figure(to),
  ]);
  return [
    causes.includes('data') &&
      note(
        html`<b>Data</b> is what the earlier formulas make of the later data. <b>Logic</b> is the rest: the formulas changed.`,
      ),
    html`<div class="cards wide">${charts}</div>`,
    collapsible('The waterfall as a table', table('Waterfall', ['Figure', ...headings], rows)),
  ];
}

function changesTable({ changes, obstacles, depth }: Differences, ends: readonly [string, string]): Content {
  const keyNames = Object.keys(changes.shown[0]?.key ?? {});
  const isSplit = depth !== 'versions' && obstacles.length === 0;
  const rows = changes.shown.map(({ key, column, from, to, change, data, logic, cause }) => {
    const part = (amount: Cell, name: string): Content =>
      amount === null ? (cause === name || cause === 'both') && 'yes' : figure(amount, signed);
    return [
      ...Object.values(key).map(value),
      column,
      ...(change === null ? [value(from), value(to), ''] : [figure(from), figure(to), figure(change, signed)]),
      ...(isSplit ? [part(data, 'data'), part(logic, 'logic')] : []),
    ];
  });
  const numbers = [...ends, 'Change', ...(isSplit ? [MOVE_NAMES.data, MOVE_NAMES.logic] : [])];
  return table('Changed rows', [...keyNames, 'Figure', ...numbers.map((figures) => ({ figures }))], rows);
}

function wholeRows(title: string, rows: Excerpt<RowChange>, advice: Content): Content {
  if (rows.total === 0) return false;
  const columns = excerpt(Object.keys(rows.shown[0]?.row ?? {}), LIMITS.columns);
  const body = rows.shown.map(({ row, cause }) => [
    ...Object.values(row).slice(0, LIMITS.columns).map(value),
    cause ?? 'not known',
  ]);
  return [
    html`<h3>${title}</h3>`,
    table(title, [...columns.shown, 'Because of'], body),
    omittedNote(rows, 'rows', advice),
    omittedNote(columns, 'columns', advice),
  ];
}

function causesTable({ title, causes, notes }: DataCauses, advice: Content): Content {
  const rows = causes.shown.map((cause) => {
    const changes = excerpt(describeChange(cause), LIMITS.columns);
    const effects = cause.effects.shown.map((effect) => {
      const name = keyName([...Object.values(effect.key), effect.column ?? 'row']);
      const amount = effect.change === null ? value(describeMove(effect)) : figure(effect.change, signed);
      return html`<div><span class="absent">${name}</span> ${amount}</div>`;
    });
    return [
      cause.input,
      value(describeRows(cause)),
      [changes.shown.map((line) => html`<div>${value(line)}</div>`), andMore(changes, 'more column')],
      [effects, andMore(cause.effects, 'more effect')],
    ];
  });
  return [
    html`<h3>${title}</h3>`,
    rows.length > 0 && table('Causes', ['Input', 'Row', 'What changed', { figures: 'Effect' }], rows),
    omittedNote(causes, 'causes, none larger than these', advice),
    notes.length > 0 && note(notes.join(' ')),
  ];
}

function andMore({ shown, total }: Excerpt<unknown>, what: string): Content {
  return total > shown.length && html`<small>and ${counted(total - shown.length, what)}</small>`;
}

function diffOf(change: LogicChange, advice: Content): Content {
  const lines = excerpt(change.diff.replace(/^@@ -.*\n/, '').split('\n'), LIMITS.diffLines);
  const marked = lines.shown.map((line) => {
    const text = `${line.charAt(0)} ${clipped(line.slice(1), 1000)}`;
    if (line.startsWith('+')) return html`<ins>${text}</ins>`;
    if (line.startsWith('-')) return html`<del>${text}</del>`;
    return html`<span class="absent">${line.startsWith('@@') ? line.replace(/^@@ -.*/, '  …') : text}</span>`;
  });
  return [
    html`<h3>Logic: ${describeLogicChange(change)}</h3>`,
    html`<pre class="diff">${marked}</pre>`,
    omittedNote(lines, 'lines', advice),
  ];
}
