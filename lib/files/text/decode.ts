import { isUtf8 } from 'node:buffer';

type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252';

const SAMPLE_BYTES = 4096;

/** The text of a file as people save it, without its byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = detectEncoding(bytes);
  const decoder = new TextDecoder(encoding);
  // Unless it streams, Node 20 reads Windows-1252 as Latin-1 and loses the euro sign and curly quotes.
  const text = decoder.decode(bytes, { stream: encoding === 'windows-1252' });
  return text.replace(/^\uFEFF+/, '');
}

export function detectEncoding(bytes: Uint8Array): Encoding {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  if (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf) return 'utf-8';
  return unmarkedUtf16(bytes) ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252');
}

/** In UTF-16 every ASCII character has a zero byte, always on the same side. One stray NUL is not enough. */
function unmarkedUtf16(bytes: Uint8Array): Encoding | undefined {
  if (bytes.length % 2 !== 0) return undefined;
  const length = Math.min(bytes.length, SAMPLE_BYTES);
  let first = 0;
  let second = 0;
  for (let index = 0; index < length; index += 2) {
    if (bytes[index] === 0) first++;
    if (bytes[index + 1] === 0) second++;
  }
  const enough = Math.max(2, length / 40);
  if (second >= enough && second > first * 4) return 'utf-16le';
  if (first >= enough && first > second * 4) return 'utf-16be';
  return undefined;
}
