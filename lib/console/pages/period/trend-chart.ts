import type { Cell } from '../../../database/database.js';
import type { Version } from '../../../ledger/report-versions.js';
import { exactSum, isDecimal } from '../../decimal.js';
import { grouped } from '../../frame/format.js';
import { type Html, html } from '../../frame/html.js';
import { percent, scaleOver } from './scale.js';

interface Point {
  readonly version: Version;
  readonly value: Cell;
}

/** About how many characters fit across the narrowest card. */
const CHARACTERS_ACROSS = 28;

/** One figure across versions, oldest first. */
export function trendChart(name: string, points: readonly Point[]): Html {
  return html`<figure><figcaption>${name}</figcaption>${plot(name, points)}</figure>`;
}

function plot(name: string, points: readonly Point[]): Html {
  const drawn = points.flatMap(({ version, value }, index) => (isDecimal(value) ? { version, value, index } : []));
  // Distances from the first value are taken exactly, so that a cent shows on a figure of twenty digits.
  const heightOf = (value: string): number => Number(exactSum([value], [drawn[0]?.value ?? '0']));
  const heights = drawn.map(({ value }) => heightOf(value));
  const y = scaleOver(heights, 68, 26);
  const slot = 100 / points.length;
  const x = (index: number): string => percent((index + 0.5) * slot);
  const marks = drawn.map((point) => ({ ...point, y: y(heightOf(point.value)) }));

  const longest = Math.max(...drawn.map(({ value }) => grouped(value).length));
  const fitsAll = (longest + 1) * points.length <= CHARACTERS_ACROSS;
  const highest = marks[heights.lastIndexOf(Math.max(...heights))];
  const lowest = marks[heights.lastIndexOf(Math.min(...heights))];
  const labels = marks.map((mark) => {
    if (longest > CHARACTERS_ACROSS || !(fitsAll || mark === highest || mark === lowest)) return false;
    const isBelow = mark === lowest && mark !== highest;
    const half = (grouped(mark.value).length / CHARACTERS_ACROSS) * 50;
    const centre = Math.min(Math.max((mark.index + 0.5) * slot, half), 100 - half);
    return html`<text x="${percent(centre)}" y="${mark.y + (isBelow ? 20 : -11)}">${grouped(mark.value)}</text>`;
  });

  const approved = points.findIndex(({ version }) => version.approved);
  const digits = Math.max(...points.map(({ version }) => String(version.version).length));
  const fitsAxis = (digits + 2) * points.length <= CHARACTERS_ACROSS;
  const axis = points.map(({ version }, index) => {
    const isEnd = index === 0 || index === points.length - 1;
    if (!(fitsAxis || version.approved || (isEnd && (approved < 0 || Math.abs(index - approved) > 2)))) return false;
    const text = `v${version.version}${version.approved ? ' ✓' : ''}`;
    return html`<text class="${version.approved ? 'approved' : 'soft'}" x="${x(index)}" y="107">${text}</text>`;
  });
  const lines = marks.map((mark, at) => {
    const before = marks[at - 1];
    return (
      before?.index === mark.index - 1 &&
      html`<line class="trend" x1="${x(before.index)}" y1="${before.y}" x2="${x(mark.index)}" y2="${mark.y}"/>`
    );
  });
  const dots = marks.map(({ version, value, index, y: top }) => {
    const className = version.approved ? html`class="ring" r="5"` : html`class="data" r="3.5"`;
    return html`<circle ${className} cx="${x(index)}" cy="${top}"><title>Version ${version.version}: ${grouped(value)}</title></circle>`;
  });
  const ariaLabel = drawn.map(
    ({ version, value }) => `${value} in version ${version.version}${version.approved ? ', approved' : ''}`,
  );
  return html`
    <svg width="100%" height="114" text-anchor="middle" role="img" aria-label="${name}: ${ariaLabel.join('; ')}">
      ${approved >= 0 && html`<rect class="band" x="${percent(approved * slot)}" y="2" width="${percent(slot)}" height="112" rx="5"/>`}
      ${lines}${dots}${labels}${axis}
    </svg>`;
}
