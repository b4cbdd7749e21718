type Row = readonly (string | null)[];

const FORMULA = /^'*(?:[\t\r]|\s*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-\d+(?:\.\d+)?(?:e[-+]?\d+)?$/i;

/** NULL is an empty cell and the empty string is `""`, as in PostgreSQL's own CSV. */
export function writeCsv(header: readonly string[], rows: Iterable<Row>): string {
  let text = csvLine(header);
  for (const row of rows) text += csvLine(row);
  return text;
}

/** One row with its line end, for output that is written as it comes. */
export function csvLine(row: Row): string {
  return `${row.map(csvCell).join(',')}\n`;
}

/** Undoes the apostrophe that `writeCsv` puts before a formula, for a cell of an export that is read back. */
export function unguardCell(cell: string): string {
  return cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell;
}

/** A spreadsheet would run a cell that starts like a formula; an apostrophe makes it text. */
function csvCell(value: string | null): string {
  if (value === null) return '';
  const text = FORMULA.test(value) && !NEGATIVE_NUMBER.test(value) ? `'${value}` : value;
  return /^$|^\s|\s$|[",;|\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
