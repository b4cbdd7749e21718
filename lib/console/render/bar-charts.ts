import type { Batch } from '../../ledger/batches.js';
import { exactSum } from '../decimal.js';
import { type Html, html } from '../frame/html.js';
import type { Move, Waterfall } from '../gather/waterfall.js';
import { clipped, grouped, signed, timeText } from './format.js';
import { percent, scaleOver } from './scale.js';

export const MOVE_NAMES: Readonly<Record<Move['cause'], string>> = {
  data: 'From data',
  logic: 'From logic',
  unsplit: 'Not split',
  rows: 'Rows added or removed',
};

interface Bar {
  readonly label: string;
  readonly text: string;
  readonly className: string;
  readonly from: number;
  readonly to: number;
}

const ROW_HEIGHT = 46;
/** Moves below this share of the totals would be hairlines on an axis from zero. */
const VISIBLE_SHARE = 0.05;

export function waterfallChart(name: string, { from, moves, to }: Waterfall, ends: readonly [string, string]): Html {
  const amounts = moves.map(({ amount }) => amount);
  const levels = [0, ...amounts.map((_, index) => Number(exactSum(amounts.slice(0, index + 1))))];
  const span = Math.max(...levels) - Math.min(...levels);
  const start = Number(from);
  const isCut = span > 0 && span < Math.abs(start) * VISIBLE_SHARE;
  // Positions count from the first total, which keeps small moves apart on a large one.
  const base = !isCut ? -start : start > 0 ? Math.min(...levels) - span : Math.max(...levels) + span;
  const bars = [
    { label: ends[0], text: grouped(from), className: 'level', from: base, to: 0 },
    ...moves.map(({ cause, amount }, index) => ({
      label: MOVE_NAMES[cause],
      text: signed(amount),
      className: cause === 'data' || cause === 'logic' ? cause : 'other',
      from: levels[index] ?? 0,
      to: levels[index + 1] ?? 0,
    })),
    { label: ends[1], text: grouped(to), className: 'level', from: base, to: levels.at(-1) ?? 0 },
  ];
  return html`
    <figure>
      <figcaption>${name}${isCut && html`<small>The axis does not start at zero.</small>`}</figcaption>
      ${barRows(name, bars)}
    </figure>`;
}

/** Counts, each out of the same whole. */
export function rankingChart(name: string, counts: readonly (readonly [string, number])[], whole: number): Html {
  const bars = counts.map(([label, to]) => ({
    label: clipped(label, 30),
    text: grouped(to),
    className: 'data',
    from: 0,
    to,
  }));
  return html`<figure class="ranking">${barRows(name, bars, whole)}</figure>`;
}

/** Without a `whole` to measure against, the bars are a waterfall, and a line leads from each to the next. */
function barRows(name: string, bars: readonly Bar[], whole?: number): Html {
  const x = scaleOver([...bars.flatMap(({ from, to }) => [from, to]), whole ?? 0], 0, 99.6);
  const rows = bars.map(({ label, text, className, from, to }, index) => {
    const top = index * ROW_HEIGHT;
    const width = from === to ? 0 : Math.max(Math.abs(x(to) - x(from)), 0.4);
    const link = percent(x(to));
    return html`
      ${whole === undefined && index < bars.length - 1 && x(to) < 95 && html`<line class="link" x1="${link}" x2="${link}" y1="${top + 42}" y2="${top + 26 + ROW_HEIGHT}"/>`}
      <g${className === 'level' && html` class="strong"`}>
        <text y="${top + 20}">${label}</text><text x="100%" y="${top + 20}" text-anchor="end">${text}</text>
        <rect class="${className}" x="${percent(Math.min(x(from), x(to)))}" y="${top + 26}" width="${percent(width)}" height="16" rx="2"/>
      </g>`;
  });
  const ariaLabel = bars.map(({ label, text }) => `${label} ${text}`).join('; ');
  return html`
    <svg class="bars" width="100%" height="${bars.length * ROW_HEIGHT + 4}" role="img" aria-label="${name}: ${ariaLabel}">${rows}</svg>`;
}

/** Versions opened above the line, and those closed below it. `batches` are oldest first. */
export function batchChart(batches: readonly Batch[], timezone: string): Html {
  const mostOpened = Math.max(...batches.map(({ opened }) => opened));
  const mostClosed = Math.max(...batches.map(({ closed }) => closed));
  const y = scaleOver([mostOpened, -mostClosed], 172, 40);
  const slot = 100 / Math.max(batches.length, 6);
  const fitsCounts = (grouped(Math.max(mostOpened, mostClosed)).length + 1) * batches.length <= 40;
  const columns = batches.map(({ clock, opened, closed }, index) => {
    const across = html`x="${percent((index + 0.15) * slot)}" width="${percent(slot * 0.7)}"`;
    const size = (count: number): number => (count === 0 ? 0 : Math.max(Math.round(y(0) - y(count)), 1));
    const label = (count: number, top: number): Html | false =>
      fitsCounts &&
      count > 0 &&
      html`<text x="${percent((index + 0.5) * slot)}" y="${top}" text-anchor="middle">${grouped(count)}</text>`;
    return html`
      <g><title>${timeText(clock, timezone)}: ${grouped(opened)} opened, ${grouped(closed)} closed</title>
        <rect class="data" ${across} y="${y(0) - size(opened) - 1}" height="${size(opened)}"/>
        <rect class="level" ${across} y="${y(0) + 1}" height="${size(closed)}"/>
        ${label(opened, y(0) - size(opened) - 6)}${label(closed, y(0) + size(closed) + 15)}
      </g>`;
  });
  const span = new Set([batches[0], batches.at(-1)].flatMap((batch) => (batch ? timeText(batch.clock, timezone) : [])));
  return html`
    <figure>
      <figcaption>${[...span].join(' to ')}</figcaption>
      <svg width="100%" height="212" role="img" aria-label="Versions opened and closed by each run. The table below has the counts.">
        <text class="data" y="12">▲ Versions opened, at most ${grouped(mostOpened)}</text>
        ${columns}
        <line class="guide" x1="0" x2="100%" y1="${y(0)}" y2="${y(0)}"/>
        <text class="soft" y="208">▼ Versions closed, at most ${grouped(mostClosed)}</text>
      </svg>
    </figure>`;
}
