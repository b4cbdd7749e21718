/** The library takes a duration for a date, so that 36:00 would be noon on 1 January 1900. */
const BUILT_IN_FORMAT = '46';
const NUMBER_CELL =
  /(<(?:\w+:)?c)(\s[^<>]*[^<>/])>((?:<(?:\w+:)?f\b[^<>]*>(?:[^<]*<\/(?:\w+:)?f>)?)?<(?:\w+:)?v>)([-\d.eE+]+)(?=<)/g;

/** The indexes of the cell styles that show elapsed time, such as `[h]:mm`. */
export function durationStyles(stylesXml: string): Set<string> {
  const formats = [...stylesXml.matchAll(/<(?:\w+:)?numFmt\s[^<>]*>/g)].flatMap(([tag]) =>
    /\[(?:h+|m+|s+)\]/i.test(tag) ? attribute(tag, 'numFmtId') : [],
  );
  const [, cellStyles = ''] = stylesXml.split(/<\/?(?:\w+:)?cellXfs\b/);
  return new Set(
    [...cellStyles.matchAll(/<(?:\w+:)?xf\b[^<>]*>/g)].flatMap(([tag], index) =>
      [BUILT_IN_FORMAT, ...formats].includes(attribute(tag, 'numFmtId') ?? '0') ? String(index) : [],
    ),
  );
}

/** Turns the numbers that have one of `styles` into text such as `36:00:00`. */
export function withDurationsAsText(sheetXml: string, styles: ReadonlySet<string>): string {
  if (styles.size === 0) return sheetXml;
  return sheetXml.replace(NUMBER_CELL, (cell, start: string, attributes: string, upToValue: string, days: string) => {
    if (!styles.has(attribute(attributes, 's') ?? '0') || (attribute(attributes, 't') ?? 'n') !== 'n') return cell;
    return `${start}${attributes.replace(/\st=["']n["']/, '')} t="str">${upToValue}${durationText(Number(days))}`;
  });
}

function durationText(days: number): string {
  const milliseconds = Math.round(Math.abs(days) * 86_400_000);
  const hours = String(Math.floor(milliseconds / 3_600_000)).padStart(2, '0');
  const rest = new Date(milliseconds % 3_600_000).toISOString().slice(13, 23);
  return `${days < 0 ? '-' : ''}${hours}${rest.replace('.000', '')}`;
}

function attribute(tag: string, name: string): string | undefined {
  return new RegExp(`\\s${name}=["']([^"']*)`).exec(tag)?.[1];
}
