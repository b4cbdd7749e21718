import type { Version } from '../../ledger/report-versions.js';
import { type Content, html } from '../frame/html.js';
import type { PeriodDetail } from '../gather/reports.js';
import type { FiguresByVersion } from '../gather/series.js';
import { LIMITS } from '../limits.js';
import { grouped, keyName } from './format.js';
import { collapsible, leftOut, note, omittedNote, table } from './parts.js';
import { figureOrNoRow, trendChart } from './trend-chart.js';

/** More charts than this would push all else off the screen, so those of single rows are folded away. */
const OPEN_CHARTS = 8;

/** One figure of one row, or of their sum. `at` is its place among the figures. */
interface Line {
  readonly name: string;
  readonly byVersion: FiguresByVersion;
  readonly at: number;
}

/** A chart of each figure across a period's versions. */
export function renderFigures({
  series: { figures, sums, rows, keyNames },
  charted,
  versionCount,
}: PeriodDetail): Content {
  if (figures.total === 0) return note('This report has no numeric columns to chart.');
  const largest = Math.max(...charted.map((version) => version.rows));
  const keyHeading = keyNames.join(' · ');
  const ofRows = (at: number): Line[] =>
    rows?.shown.map(({ key, byVersion }) => ({ name: keyName(key), byVersion, at })) ?? [];
  const ofSums = figures.shown.map((name, at) => ({
    name: largest > 1 ? `${name}, sum of all rows` : name,
    byVersion: sums,
    at,
  }));

  const allOpen = (): Content =>
    figures.shown.map((name, at) => [
      html`<h3>${name}</h3>`,
      charts(keyHeading, [{ name: 'Sum of all rows', byVersion: sums, at }, ...ofRows(at)], charted),
    ]);
  const eachCollapsed = (): Content =>
    figures.shown.map((name, at) =>
      collapsible(html`<b>${name}</b> by ${keyHeading}`, charts(keyHeading, ofRows(at), charted)),
    );
  const mark = charted.some(({ approved }) => approved) ? ' ✓ marks the approved version.' : '';
  return [
    charted.length > 1 && note(`Each chart has its own scale.${mark}`),
    rows && ofSums.length * (rows.shown.length + 1) <= OPEN_CHARTS
      ? allOpen()
      : [charts('Figure', ofSums, charted), rows && html`<div class="list">${eachCollapsed()}</div>`],
    rows &&
      omittedNote(rows, `rows, whose ${figures.shown[0]} moved no more than that of these`, 'The sums include them.'),
    largest > LIMITS.comparedRows &&
      leftOut(`charts of single rows, because a version has over ${grouped(LIMITS.comparedRows)}.`),
    omittedNote(figures, 'numeric columns'),
    omittedNote({ shown: charted, total: versionCount }, 'versions, which are older or changed nothing'),
  ];
}

function charts(heading: string, lines: readonly Line[], versions: readonly Version[]): Content {
  const trends = lines.map(({ name, byVersion, at }) => ({
    name,
    points: versions.map((version) => ({ version, value: byVersion.get(version.version)?.[at] })),
  }));
  const headings = versions.map(({ version, approved }) => ({
    figures: `v${version}${approved ? ' ✓ approved' : ''}`,
  }));
  const rows = trends.map(({ name, points }) => [name, ...points.map(({ value }) => figureOrNoRow(value))]);
  return [
    html`<div class="cards">${trends.map(({ name, points }) => trendChart(name, points))}</div>`,
    collapsible('These figures as a table', table('Figures by version', [heading, ...headings], rows)),
  ];
}
