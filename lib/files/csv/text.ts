import { decodeText, detectEncoding } from '../text/decode.js';
import { countOf, invalidCsv } from './records.js';

const MAX_BYTES = 256 * 1024 * 1024;

/** Line ends become LF inside cells too, as in dbt, so a value does not depend on the system that saved it. */
export function readText(bytes: Uint8Array, file: string, warnings: string[]): string {
  if (bytes.length > MAX_BYTES) throw invalidCsv('The file is over the limit of 256 MiB. Split it.', file);
  if (/^(504b0304|d0cf11e0|1f8b08)/.test(Buffer.from(bytes.subarray(0, 4)).toString('hex'))) {
    throw invalidCsv('This is a workbook or a compressed file, not CSV. Save it as "CSV UTF-8".', file);
  }
  let text = decodeText(bytes).replace(/\r\r\n|\r\n?/g, '\n');
  // Old Windows tools end a file with Ctrl-Z.
  if (text.endsWith('\x1a')) text = text.slice(0, -1);
  const lineAt = (offset: number): number => countOf(text.slice(0, offset), '\n') + 1;
  const nul = text.indexOf('\0');
  if (nul >= 0) {
    throw invalidCsv(
      'A NUL character cannot be stored. Remove it, or save the file as "CSV UTF-8".',
      file,
      lineAt(nul),
    );
  }
  const encoding = detectEncoding(bytes);
  if (encoding === 'windows-1252') {
    // Read as Windows-1252, the commonest characters of UTF-8 come out as these pairs.
    const mixed = text.search(/Ã[\u00a1-\u00bc]|â€/);
    if (mixed >= 0) {
      throw invalidCsv(
        'This line is UTF-8 and another is not. Save the whole file as "CSV UTF-8".',
        file,
        lineAt(mixed),
      );
    }
    warnings.push(`${file}: The file is not UTF-8 and was read as Windows-1252.`);
  } else if (text.includes('\uFFFD') && isDamaged(bytes, encoding)) {
    throw invalidCsv(
      `This line is not valid ${encoding.toUpperCase()}. Save the file again as "CSV UTF-8".`,
      file,
      lineAt(text.indexOf('\uFFFD')),
    );
  }
  return text;
}

function isDamaged(bytes: Uint8Array, encoding: string): boolean {
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return false;
  } catch {
    return true;
  }
}
