import { sha256 } from '../../files/text/hash.js';
import { type Address, urlOf } from '../frame/address.js';

export const INDEX_FILE = 'index.html';
export const UNWRITTEN_FILE = 'not-in-this-site.html';

const PLAIN_PATH = /^(\/[a-z0-9_]+(-[a-z0-9_]+)*)+$/;
const LONGEST_STEM = 120;

/** Names are lower-case ASCII, so that they differ on every file system and need no escaping in a link. */
export function fileOf(address: Address): string {
  const url = urlOf(address);
  if (url === '/') return INDEX_FILE;
  const segments = decodeURIComponent(url).toLowerCase().split(/[/?]/).slice(1);
  const stem = segments.map((segment) => segment.match(/[a-z0-9_]+/g)?.join('-')).join('--');
  if (PLAIN_PATH.test(url) && stem.length <= LONGEST_STEM) return `${stem}.html`;
  return `${stem.slice(0, LONGEST_STEM)}---${sha256(url).slice(0, 12)}.html`;
}
