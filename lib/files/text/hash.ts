import { createHash } from 'node:crypto';

/** In lower-case hex. Text is hashed as UTF-8. */
export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

export function md5(text: string): string {
  return createHash('md5').update(text).digest('hex');
}
