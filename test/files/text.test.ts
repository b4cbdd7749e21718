import { describe, expect, it } from 'vitest';
import { decodeText } from '../../lib/files/text/decode.js';
import { sha256 } from '../../lib/files/text/hash.js';
import { hideSecrets } from '../../lib/files/text/secrets.js';
import { didYouMean } from '../../lib/files/text/suggest.js';

describe('decoding', () => {
  const text = 'name\n“Süd” €5\n';
  it.each([
    ['UTF-8', Buffer.from(text)],
    ['UTF-8 with a mark', Buffer.from(`\uFEFF${text}`)],
    ['UTF-16LE with a mark', Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['UTF-16BE with a mark', Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ])('reads %s', (_, bytes) => expect(decodeText(bytes, 'f')).toBe(text));

  it('takes the encoding that is set, unless there is a mark', () => {
    const read = (bytes: Buffer, encoding: string) => decodeText(bytes, 'f', { encoding });
    expect(read(Buffer.from('name\n\x93S\xfcd\x94 \x805\n', 'latin1'), 'windows-1252')).toBe(text);
    expect(read(Buffer.from([0xc8, 0xe2, 0xe0, 0xed]), 'windows-1251')).toBe('Иван');
    expect(read(Buffer.from(`\uFEFF${text}`), 'windows-1252')).toBe(text);
  });

  it('guesses nothing, and names the line', () => {
    expect(() => decodeText(Buffer.from('a\r\nb\r\nS\xfcd', 'latin1'), 'f')).toThrow(/^f:3: .*not valid UTF-8/);
  });
});

it.each([
  ['custmers', ' Did you mean customers?'],
  ['ordres', ' Did you mean orders?'],
  ['ORDERS', ' Did you mean orders?'],
  ['payments', ''],
  ['y', ''],
])('suggests for %s', (word, hint) => expect(didYouMean(word, ['x', 'orders', 'customers'])).toBe(hint));

it('hashes text as UTF-8', () => {
  expect(sha256('abc')).toBe('ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad');
  expect(sha256('é')).toBe(sha256(new Uint8Array([0xc3, 0xa9])));
});

it('masks secrets, the longest first', () => {
  const env = { DBT_ENV_SECRET_A: 'p@ss', DBT_ENV_SECRET_B: 'p@ss-word', DBT_ENV_SECRET_C: '', USER: 'ann' };
  expect(hideSecrets('ann p@ss-word p%40ss', env)).toBe('ann ***** *****');
});
