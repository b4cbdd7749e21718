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
    ['UTF-16LE', Buffer.from(text, 'utf16le')],
    ['UTF-16BE', Buffer.from(text, 'utf16le').swap16()],
    ['Windows-1252', Buffer.from('name\n\x93S\xfcd\x94 \x805\n', 'latin1')],
  ])('reads %s', (_, bytes) => expect(decodeText(bytes)).toBe(text));

  it('reads unmarked UTF-16 that is mostly not Latin', () => {
    expect(decodeText(Buffer.from('имя,город\nИван,Москва\n', 'utf16le'))).toBe('имя,город\nИван,Москва\n');
  });

  it('does not take one NUL for UTF-16', () => expect(decodeText(Buffer.from('a\0bc'))).toBe('a\0bc'));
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
