import { timingSafeEqual } from 'node:crypto';
import { sha256 } from '../../files/text/hash.js';

/** Its time says nothing of where the two differ. */
export function isSameSecret(given: string, known: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(known)));
}
