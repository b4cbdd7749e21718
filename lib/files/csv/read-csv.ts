import { howToSet } from '../table/settings.js';
import { invalidFile, MAX_CELLS, MAX_LINES, type ReadOptions, type Records } from '../table/table.js';
import { decodeText } from '../text/decode.js';
import { checkDelimiter, detectDelimiter } from './delimiter.js';
import { countOf, splitRecords } from './records.js';

export function readCsv(bytes: Uint8Array, options: ReadOptions): { records: Records; delimiter: string } {
  const { file } = options;
  let text = readText(bytes, options);
  const separatorLine = /^"?sep=([^\n"])"?[,;\t]*(?=\n|$)/i.exec(text);
  if (separatorLine) text = text.slice(separatorLine[0].length);
  const declared = options.delimiter ?? separatorLine?.[1];
  const delimiter = declared === undefined ? detectDelimiter(text, file) : checkDelimiter(declared, text, file);
  const lineCount = countOf(text, '\n');
  if (lineCount > MAX_LINES || lineCount + countOf(text, delimiter) > MAX_CELLS) {
    throw invalidFile('The file is over the limit of 5 million lines or 20 million cells. Split it.', file);
  }
  return { records: splitRecords(text, delimiter, file), delimiter };
}

/** Line ends become LF inside cells too, as in dbt, so a value does not depend on the system that saved it. */
function readText(bytes: Uint8Array, { file, use, encoding }: ReadOptions): string {
  const fix = `Save the file as "CSV UTF-8", or ${howToSet(use, 'encoding', 'windows-1252')}.`;
  const text = decodeText(bytes, file, { encoding, fix }).replace(/\r\r\n|\r\n?/g, '\n');
  const nul = text.indexOf('\0');
  if (nul >= 0) {
    throw invalidFile(
      `A NUL character cannot be stored. Remove it. If the file is UTF-16, ${howToSet(use, 'encoding', 'utf-16le')}.`,
      file,
      countOf(text.slice(0, nul), '\n') + 1,
    );
  }
  // Old Windows tools end a file with Ctrl-Z.
  return text.endsWith('\x1a') ? text.slice(0, -1) : text;
}
