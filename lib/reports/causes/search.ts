/**
 * Chooses the states to rerun. State `n` is the old data with the first `n` changed rows applied, so the range from one
 * state to a later one stands for the rows between them.
 */

/** Up to so many reruns, a search goes row by row even if all changed rows, read or not, would not fit the budget. */
const FEW_RERUNS = 60;
/** A longer stretch between two states that fail is taken to fail throughout. */
const LONGEST_STRETCH_TRIED = 64;
/** Bounds the memory of a result, as when each row moves every line's share of a total. */
const MOST_FURTHER_EFFECTS = 100_000;

export interface Range {
  readonly from: number;
  readonly to: number;
  /** How far the figures moved in all. It is 0 if only text did, and null if nothing did. */
  readonly size: number | null;
  /** How many of the period's values moved. */
  readonly cells: number;
}

/** The rows up to state `to`, after those of the segment before. Rows of two segments are likely to cancel. */
export interface Segment {
  readonly input: number;
  readonly to: number;
  /** They changed only in columns that the logic does not read. These segments come last. */
  readonly isUnread: boolean;
  /** Its rows come in twos, a removal and an addition, which are parted only if together they move the period. */
  readonly isPaired: boolean;
}

interface Reruns {
  /** The two parts of a range, or nothing if the logic fails in the state between them. */
  split(range: Range, at: number): Promise<readonly [Range, Range] | undefined>;
  /** Whether so many more fit the budget. */
  canAfford(count: number): boolean;
  readonly made: number;
}

export interface Steps {
  /** The ranges that moved the period, in order. `isJoined`: the logic fails in the states within it. */
  readonly moving: readonly (Range & { readonly isJoined: boolean })[];
  /** No rows that cancel each other can have been missed. */
  readonly isRowByRow: boolean;
}

export async function searchSteps(whole: Range, segments: readonly Segment[], reruns: Reruns): Promise<Steps> {
  const lastRead = segments.findLast(({ isUnread }) => !isUnread)?.to ?? 0;
  const failed: number[] = [];
  let ranges = [whole];

  const segmentsOf = ({ from, to }: Range): Segment[] =>
    segments.filter((segment, index) => segment.to > from && (segments[index - 1]?.to ?? 0) < to);
  const spansInputs = (range: Range): boolean => new Set(segmentsOf(range).map(({ input }) => input)).size > 1;
  const isRead = ({ from }: Range): boolean => from < lastRead;
  const splitOf = (range: Range): number | undefined => {
    const ends = segmentsOf(range).flatMap(({ to }) => (to < range.to && !failed.includes(to) ? to : []));
    if (ends.length > 0) return ends.includes(lastRead) ? lastRead : ends[ends.length >> 1];
    const middle = middleOf(range, failed);
    const segment = segments.find(({ to }) => to >= (middle ?? 0));
    if (middle === undefined || !segment?.isPaired || (segment.to - middle) % 2 === 0) return middle;
    const between = [middle - 1, middle + 1].find((at) => at > range.from && at < range.to && !failed.includes(at));
    return between ?? (hasMoved(range) ? middle : undefined);
  };

  const hasRoom = (): boolean =>
    ranges.reduce((sum, { cells }) => sum + cells, 0) <= whole.cells + MOST_FURTHER_EFFECTS;

  const refine = async (isWanted: (range: Range) => boolean, isPastBudget = false): Promise<void> => {
    while (isPastBudget || (reruns.canAfford(1) && hasRoom())) {
      const [range] = ranges.filter((one) => isWanted(one) && splitOf(one) !== undefined).sort(densestFirst);
      const at = range && splitOf(range);
      if (!range || at === undefined) return;
      const parts = await reruns.split(range, at);
      if (parts) ranges = ranges.flatMap((one) => (one === range ? parts : one));
      else failed.push(at);
    }
  };

  await refine((range) => isRead(range) && segmentsOf(range).length > 1);
  await refine(hasMoved);
  const unchecked = (): number =>
    ranges
      .filter((range) => isRead(range) && splitOf(range) !== undefined)
      .reduce((sum, one) => sum + rowsIn(one) - 1, 0);
  const isWorthIt = reruns.made + unchecked() <= FEW_RERUNS || reruns.canAfford(rowsIn(whole) - reruns.made);
  if (isWorthIt && reruns.canAfford(unchecked())) await refine((range) => isRead(range) || hasMoved(range));
  // A group is of one input.
  await refine((range) => hasMoved(range) && spansInputs(range), true);

  return {
    moving: ranges
      .filter(hasMoved)
      .map((range) => ({ ...range, isJoined: rowsIn(range) > 1 && splitOf(range) === undefined })),
    isRowByRow: unchecked() === 0,
  };
}

export function rowsIn({ from, to }: Pick<Range, 'from' | 'to'>): number {
  return to - from;
}

function hasMoved({ size }: Range): boolean {
  return size !== null;
}

/** This finds the largest causes first, should the budget end. */
function densestFirst(one: Range, other: Range): number {
  const density = (range: Range): number => (range.size ?? 0) / rowsIn(range);
  return density(other) - density(one) || rowsIn(one) - rowsIn(other);
}

/** The middle of a range. Where states fail, it narrows down on the first and the last of them. */
function middleOf({ from, to }: Range, failed: readonly number[]): number | undefined {
  const known = [from, ...failed.filter((state) => state > from && state < to).sort((one, other) => one - other), to];
  const gaps = known.slice(1).map((end, index) => ({ from: known[index] ?? from, to: end }));
  const inner = to - from <= LONGEST_STRETCH_TRIED ? gaps.slice(1, -1) : [];
  const gap = [...gaps.slice(0, 1), ...gaps.slice(-1), ...inner].find((one) => rowsIn(one) > 1);
  return gap && (gap.from + gap.to) >> 1;
}
