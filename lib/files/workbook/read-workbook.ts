import Big from 'big.js';
import readXlsxFile from 'read-excel-file/universal';
import { AnnalsError, messageOf } from '../../errors.js';
import { howToSet } from '../table/settings.js';
import { invalidFile, type ReadOptions, type Records } from '../table/table.js';
import { prepareWorkbook } from './prepare-workbook.js';

interface Sheet {
  readonly sheet: string;
  readonly data: readonly (readonly unknown[])[];
}

/** A number with a fraction, which a text cell with the same characters need not be. */
class StoredFraction {
  constructor(readonly text: string) {}
}

const DAY_MS = 86_400_000;
/** The day that a spreadsheet counts from. A time of day alone is stored as a time on it. */
const DAY_ZERO = Date.UTC(1899, 11, 30);

/** The values of one sheet as text, whatever format shows them. Nothing if the file unpacks to more than `mostBytes`. */
export async function readWorkbook(
  bytes: Uint8Array,
  options: ReadOptions,
  mostBytes: number,
  warnings: string[],
): Promise<Records | undefined> {
  let sheets: readonly Sheet[];
  try {
    const prepared = prepareWorkbook(bytes, options.file, mostBytes);
    if (!prepared) return undefined;
    sheets = await readXlsxFile(new Blob([prepared]), { trim: false, parseNumber });
  } catch (error) {
    if (error instanceof AnnalsError) throw error;
    const message = `This is no .xlsx workbook, or a damaged one (${messageOf(error)}). Save it again as .xlsx or CSV.`;
    throw invalidFile(message, options.file);
  }
  const { data } = chooseSheet(sheets, options, warnings);
  const hasTimes = (data[0] ?? []).map((_, column) =>
    data.some(({ [column]: value }) => value instanceof Date && millisecondsOf(value) % DAY_MS !== 0),
  );
  const storedFractions = hasTimes.map(() => new Set<number>());
  const cells = data.map((row, index) =>
    row.map((value, column) => {
      if (value instanceof StoredFraction) {
        storedFractions[column]?.add(index + 1);
        return value.text;
      }
      const text = value instanceof Date ? momentText(value, hasTimes[column] ?? false) : String(value ?? '');
      if (!text.includes('\0')) return text.replace(/\r\n?/g, '\n');
      throw invalidFile('A NUL character cannot be stored. Remove it.', options.file, index + 1);
    }),
  );
  return { cells, lines: cells.map((_, index) => index + 1), storedFractions };
}

/** The sheet that is named, or else the only one that holds a table. */
function chooseSheet(sheets: readonly Sheet[], { file, use, sheet: wanted }: ReadOptions, warnings: string[]): Sheet {
  const names = (some: readonly Sheet[]): string => some.map(({ sheet }) => `"${sheet}"`).join(', ');
  if (wanted !== undefined) {
    const found = sheets.find(({ sheet }) => sheet.toLowerCase() === wanted.toLowerCase());
    if (found) return found;
    throw invalidFile(`The workbook has no sheet "${wanted}". It has ${names(sheets)}.`, file);
  }
  const filled = sheets.filter(({ data }) => data.length > 0);
  const tables = filled.filter(({ data }) => data.some((row) => row.filter((value) => value !== null).length > 1));
  const [chosen, another] = tables.length > 0 ? tables : filled;
  if (!chosen) return { sheet: '', data: [] };
  const fix = howToSet(use, 'sheet', chosen.sheet);
  if (another) throw invalidFile(`The workbook has several sheets: ${names(filled)}. To choose one, ${fix}.`, file);
  if (filled.length > 1) warnings.push(`${file}: Of the sheets ${names(filled)}, only "${chosen.sheet}" was read.`);
  return chosen;
}

function parseNumber(stored: string): string | StoredFraction {
  const text = numberText(stored);
  return text.includes('.') ? new StoredFraction(text) : text;
}

/** A formula leaves noise after the 15 digits that a spreadsheet shows: 0.1 + 0.2 is stored as 0.30000000000000004. */
function numberText(stored: string): string {
  const number = Number(stored);
  if (/^-?\d+$/.test(stored) || !Number.isFinite(number)) return stored;
  const shown = new Big(number.toPrecision(15));
  return (shown.c.length <= 13 ? shown : new Big(number)).toFixed();
}

/** The library rounds down, so 08:00 can arrive as 07:59:59.999. */
function millisecondsOf(moment: Date): number {
  const milliseconds = moment.getTime();
  return (milliseconds + 1) % 10 === 0 ? milliseconds + 1 : milliseconds;
}

function momentText(moment: Date, withTime: boolean): string {
  const milliseconds = millisecondsOf(moment);
  const days = (milliseconds - DAY_ZERO) / DAY_MS;
  // Spreadsheets count a 29 February 1900, which the calendar lacks.
  const corrected = new Date(days >= 1 && days < 60 ? milliseconds + DAY_MS : milliseconds);
  const [date = '', time = ''] = corrected
    .toJSON()
    ?.replace(/(?:\.000)?Z$/, '')
    .split('T') ?? ['#VALUE!'];
  if (days >= 0 && days < 1) return time;
  return withTime ? `${date} ${time}` : date;
}
