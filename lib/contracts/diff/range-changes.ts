import Big from 'big.js';
import type { Range } from '../../project/contract.js';
import { compareValues, parseDecimal } from '../ranges.js';
import { breaking, type Note, tightened } from './change.js';

/** `counts` are whole and never negative, so that `< 1` is the same as `= 0`. */
export type Domain = 'any' | 'amounts' | 'counts';

/** A value, or what lies just below or above it. */
type Point = readonly [value: string, side: -1 | 0 | 1];

/** A value is good if it is in all of the ranges. Letting any new value through is a break. */
export function noteRanges(
  note: Note,
  what: string,
  before: readonly Range[],
  after: readonly Range[],
  domain: Domain = 'any',
): void {
  const points = pointsOf([...before, ...after], domain);
  const gains = (from: readonly Range[], to: readonly Range[]): boolean =>
    points.some((point) => to.every((range) => holds(range, point)) && !from.every((range) => holds(range, point)));
  if (gains(before, after)) note(breaking(what));
  else if (gains(after, before)) note(tightened(what));
}

function pointsOf(ranges: readonly Range[], domain: Domain): Point[] {
  const ends = ranges.flatMap(({ min, max }) => [min, max]).filter((end) => end !== undefined);
  const all = ends.flatMap((end): Point[] => {
    if (domain !== 'counts') return ([-1, 0, 1] as const).map((side) => [end, side]);
    const whole = parseDecimal(end).round(0, Big.roundDown);
    return [-1, 0, 1].map((step) => [whole.plus(step).toFixed(), 0]);
  });
  return domain === 'any' ? all : [...all, ['0', 0] as const].filter((point) => holds({ min: '0' }, point));
}

function holds({ min, max, minOpen, maxOpen, negated }: Range, [value, side]: Point): boolean {
  const compareWith = (end: string): number => compareValues(value, end) || side;
  const isAbove = min === undefined || compareWith(min) > (minOpen ? 0 : -1);
  const isBelow = max === undefined || compareWith(max) < (maxOpen ? 0 : 1);
  return (isAbove && isBelow) !== Boolean(negated);
}
