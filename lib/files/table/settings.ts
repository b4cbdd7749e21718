import { z } from 'zod';
import { isEncoding } from '../text/decode.js';

export type DateOrder = 'dmy' | 'mdy' | 'ymd';

/** The character before a number's fraction. The other of the two groups its thousands. */
export type DecimalMark = '.' | ',';

/** What a user may say about a file, wherever one is read. */
export interface FileSettings {
  /** Absent: a comma, semicolon, tab or pipe, whichever the file uses. */
  readonly delimiter?: string | undefined;
  readonly encoding?: string | undefined;
  readonly dateOrder?: DateOrder | undefined;
  readonly decimalMark?: DecimalMark | undefined;
  readonly sheet?: string | undefined;
  /** What to do with a row that holds the sums of the others. Absent: the file is refused. */
  readonly totalRow?: 'keep' | 'skip' | undefined;
}

export type FileUse = 'seed' | 'extract' | 'approvals' | 'transfer';

const text = z.string().min(1, 'must not be empty');

/** By their keys in YAML. */
export const FILE_SETTINGS = {
  delimiter: text
    .optional()
    .describe('Default: that of a first line "sep=;", or the comma, semicolon, tab or pipe in use.'),
  encoding: z
    .string()
    .refine(isEncoding, 'must be an encoding, such as windows-1252 or shift_jis')
    .optional()
    .describe('Such as windows-1252. A byte order mark overrides it. Default: UTF-8.'),
  date_order: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['dmy', 'mdy', 'ymd']))
    .optional()
    .describe('dmy, mdy or ymd. Default: day first with dots, or as a number over 12 in the column shows.'),
  decimal_mark: z.enum(['.', ',']).optional().describe("Default: as the file's numbers show."),
  // YAML reads a name such as 2026 as a number.
  sheet: z
    .union([text, z.int()])
    .transform(String)
    .optional()
    .describe("Default: a workbook's only sheet with a table."),
  total_row: z.enum(['keep', 'skip']).optional().describe('For a row of totals. Default: the file is refused.'),
};

type Written = z.output<z.ZodObject<typeof FILE_SETTINGS>>;

/** Without the keys that are not set, so that one set of settings can be laid over another. */
export function fileSettingsOf(written: Written): FileSettings {
  const { delimiter, encoding, date_order: dateOrder, decimal_mark: decimalMark, sheet, total_row: totalRow } = written;
  const settings: FileSettings = { delimiter, encoding, dateOrder, decimalMark, sheet, totalRow };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
}

/** A clause for a message, such as `set date_order, as in "--date-order dmy"`. */
export function howToSet(use: FileUse, key: keyof Written, example: string): string {
  const value = /^[\w-]+$/.test(example) ? example : `'${example}'`;
  const flag = `--${key.replace('_', '-')} ${value}`;
  const places: Record<FileUse, string> = {
    seed: `"+${key}: ${value}" for this seed in dbt_project.yml`,
    extract: `"${flag}"`,
    approvals: `"${key}: ${value}" for the report in annals.yml, or "${flag}" for approvals import`,
    transfer: `"from: {file: ..., ${key}: ${value}}" in annals.yml`,
  };
  return `set ${key}, as in ${places[use]}`;
}
