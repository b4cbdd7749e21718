import { UsageError } from '../../errors.js';

interface Decoding {
  readonly encoding?: string | undefined;
  /** What to do about bytes that do not fit, as a sentence. */
  readonly fix?: string;
}

const MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };

/** A byte order mark decides, else `encoding`, else UTF-8. */
export function decodeText(bytes: Uint8Array, file: string, { encoding, fix }: Decoding = {}): string {
  const start = Buffer.from(bytes.subarray(0, 3)).toString('hex');
  const [, marked] = Object.entries(MARKS).find(([mark]) => start.startsWith(mark)) ?? [];
  const decoder = new TextDecoder(marked ?? encoding ?? 'utf-8', { fatal: true });
  try {
    // Unless it streams, Node 20 reads Windows-1252 as Latin-1 and loses the euro sign and curly quotes.
    return decoder.decode(bytes, { stream: decoder.encoding === 'windows-1252' }).replace(/^\uFEFF+/, '');
  } catch (cause) {
    const [before = ''] = new TextDecoder(decoder.encoding).decode(bytes).split('\uFFFD', 1);
    const advice = marked ? 'Its byte order mark sets that encoding. Save the file again as UTF-8.' : fix;
    throw new UsageError(
      'unreadable_file',
      `This line is not valid ${decoder.encoding.toUpperCase()}. ${advice ?? 'Save the file with the encoding UTF-8.'}`,
      { location: { file, line: before.split(/\r\n?|\n/).length }, cause },
    );
  }
}

export function isEncoding(name: string): boolean {
  try {
    new TextDecoder(name);
    return true;
  } catch {
    return false;
  }
}
