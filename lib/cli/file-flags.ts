import { Option } from 'commander';
import { FILE_SETTINGS } from '../files/table/settings.js';

const {
  delimiter,
  encoding,
  date_order: dateOrder,
  decimal_mark: decimalMark,
  sheet,
  total_row: totalRow,
} = FILE_SETTINGS;

/** The zod shape of {@link fileFlags}. */
export const FILE_OPTIONS = { delimiter, encoding, dateOrder, decimalMark, sheet, totalRow };

/** For a command that reads a file. */
export function fileFlags(): Option[] {
  return [
    new Option(
      '--delimiter <character>',
      'the separator (default: a comma, semicolon, tab or pipe, whichever the file uses)',
    ),
    new Option('--encoding <name>', 'of a file without a byte order mark, such as windows-1252 (default: UTF-8)'),
    new Option(
      '--date-order <order>',
      'dmy, mdy or ymd, for dates such as 01/02/2026 (default: detected for each column)',
    ),
    new Option('--decimal-mark <mark>', '"." or ",", for numbers such as 1.234 (default: detected for the file)'),
    new Option('--sheet <name>', "which of a workbook's sheets (default: the only one with a table)"),
    new Option(
      '--total-row <treatment>',
      'skip or keep, for a row that holds the sums of the others (default: refuse the file)',
    ),
  ];
}
