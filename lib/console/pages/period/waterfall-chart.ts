import { grouped, signed } from '../../frame/format.js';
import { type Html, html } from '../../frame/html.js';
import { percent, scaleOver } from './scale.js';
import type { Amounts } from './split.js';

/** How one figure's total got from one version to another. */
export interface Waterfall extends Amounts {
  readonly name: string;
  readonly from: string;
  readonly to: string;
}

const ROW_HEIGHT = 46;
/** Moves below this share of the totals would be hairlines on an axis from zero. */
const VISIBLE_SHARE = 0.05;

export function waterfallChart(
  { name, from, data, logic, change, to }: Waterfall,
  ends: readonly [string, string],
): Html {
  // Positions count from the first total, which keeps small moves apart on a large one.
  const [afterData, end] = [Number(data), Number(change)];
  const [lowest, highest] = [Math.min(0, afterData, end), Math.max(0, afterData, end)];
  const span = highest - lowest;
  const start = Number(from);
  const isCut = span > 0 && span < Math.abs(start) * VISIBLE_SHARE;
  const base = !isCut ? -start : start > 0 ? lowest - span : highest + span;
  const bars = [
    { label: ends[0], text: grouped(from), className: 'level', from: base, to: 0 },
    { label: 'From data', text: signed(data), className: 'data', from: 0, to: afterData },
    { label: 'From logic', text: signed(logic), className: 'logic', from: afterData, to: end },
    { label: ends[1], text: grouped(to), className: 'level', from: base, to: end },
  ];

  const x = scaleOver([base, lowest, highest], 0, 99.6);
  const rows = bars.map((bar, index) => {
    const top = index * ROW_HEIGHT;
    const width = bar.from === bar.to ? 0 : Math.max(Math.abs(x(bar.to) - x(bar.from)), 0.4);
    const link = percent(x(bar.to));
    const hasLink = index < bars.length - 1 && x(bar.to) < 95;
    return html`
      ${hasLink && html`<line class="link" x1="${link}" x2="${link}" y1="${top + 42}" y2="${top + 26 + ROW_HEIGHT}"/>`}
      <g${bar.className === 'level' && html` class="strong"`}>
        <text y="${top + 20}">${bar.label}</text><text x="100%" y="${top + 20}" text-anchor="end">${bar.text}</text>
        <rect class="${bar.className}" x="${percent(Math.min(x(bar.from), x(bar.to)))}" y="${top + 26}" width="${percent(width)}" height="16" rx="2"/>
      </g>`;
  });
  const spoken = bars.map(({ label, text }) => `${label} ${text}`).join('; ');
  return html`
    <figure>
      <figcaption><b>${name}</b>${isCut && html` <span class="absent">· the bars do not start at zero</span>`}</figcaption>
      <svg class="bars" width="100%" height="${bars.length * ROW_HEIGHT + 4}" role="img" aria-label="${name}: ${spoken}">${rows}</svg>
    </figure>`;
}
