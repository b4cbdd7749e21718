import { CsvError, parse } from 'csv-parse/sync';
import type { AnnalsError } from '../../errors.js';
import { invalidFile, type Records } from '../table/table.js';

const DIALECT = { record_delimiter: '\n', relax_column_count: true, relax_quotes: true };

/** `text` has LF line ends. As in dbt, a quote inside an unquoted cell (5" disk) is part of the value. */
export function splitRecords(text: string, delimiter: string, file: string): Records {
  const { cells, complete } = parseLeniently(text, delimiter);
  if (!text.includes('"')) return { cells, lines: cells.map((_, index) => index + 1) };
  const lines: number[] = [];
  let line = 1;
  let offset = 0;
  for (const record of cells) {
    lines.push(line);
    const start = offset;
    let height = 1;
    for (const cell of record) height += countOf(cell, '\n');
    for (let index = 0; index < height; index++) offset = text.indexOf('\n', offset) + 1 || text.length;
    for (let index = 0; index < record.length; index++) {
      const cell = record[index] ?? '';
      if (!cell.startsWith('"') || text.slice(start, offset).includes(`"${cell.replaceAll('"', '""')}"`)) continue;
      // Text follows the closing quote. Across lines, that quote was meant to open a later cell.
      const padded = /^"(.*)"([ \t]+)$/s.exec(cell);
      if (padded) record[index] = `${padded[1]}${padded[2]}`;
      else if (cell.includes('\n')) throw unclosedQuote(file, line);
    }
    line += height;
  }
  if (!complete) throw unclosedQuote(file, line);
  return { cells, lines };
}

/** The records before an unclosed quote, if there is one. */
export function parseLeniently(text: string, delimiter: string): { cells: string[][]; complete: boolean } {
  const ltrim = isSpaced(text, delimiter);
  // Without quotes there is nothing to parse, and splitting is several times faster.
  if (!text.includes('"')) {
    const cells = text.split('\n').map((line) => line.split(delimiter));
    return { cells: ltrim ? cells.map((row) => row.map((cell) => cell.trimStart())) : cells, complete: true };
  }
  try {
    return { cells: parse(text, { ...DIALECT, delimiter, ltrim }), complete: true };
  } catch (error) {
    if (!(error instanceof CsvError) || error.code !== 'CSV_QUOTE_NOT_CLOSED') throw error;
    const to = Number(error.records);
    return { cells: to > 0 ? parse(text, { ...DIALECT, delimiter, ltrim, to }) : [], complete: false };
  }
}

export function countOf(text: string, part: string): number {
  let count = 0;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) count++;
  return count;
}

/** Whether every delimiter before an unquoted value is followed by a space, as in `1, Ada, "Smith, J"`. */
function isSpaced(text: string, delimiter: string): boolean {
  let count = 0;
  const pattern = new RegExp(`"[^"]*"|${delimiter.replace(/[^\w\s]/g, '\\$&')}`, 'g');
  for (const { 0: found, index } of text.matchAll(pattern)) {
    if (found !== delimiter) continue;
    // A line above the header, such as `Report date:,2026-01-31`, need not be written like the rows.
    if (count === 0 && /[:：]"?$/.test(text.slice(Math.max(0, index - 2), index))) continue;
    const next = text.charAt(index + delimiter.length);
    if (next === ' ') count++;
    else if (!`\n"${delimiter}`.includes(next)) return false;
  }
  return count > 0;
}

function unclosedQuote(file: string, line: number): AnnalsError {
  return invalidFile(
    'A quote in this row is not closed. Close it, and write a quote inside a value twice ("").',
    file,
    line,
  );
}
