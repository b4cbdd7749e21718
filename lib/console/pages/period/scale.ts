// Geometry is the one place where figures become JavaScript numbers. Charts are placed across in percent and have
// no viewBox, so they fill any width while their text keeps its size.

/** Maps the range of the values onto `from`..`to`. Equal values, and ones too large for a float, go to the middle. */
export function scaleOver(values: readonly number[], from: number, to: number): (value: number) => number {
  const low = Math.min(...values);
  const span = Math.max(...values) - low;
  return (value) => {
    const share = (value - low) / span;
    return Math.round((from + (Number.isFinite(share) ? share : 0.5) * (to - from)) * 100) / 100;
  };
}

export function percent(share: number): string {
  return `${Math.round(share * 100) / 100}%`;
}
