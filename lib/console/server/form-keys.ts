/** Each rendered form has a key of its own, signed for its reader. No other site, and no other reader, can make one. */
import { createHmac, randomUUID } from 'node:crypto';
import { isSameSecret } from './same-secret.js';

export function formKey(secret: string, reader: string, id: string = randomUUID()): string {
  const signature = createHmac('sha256', secret).update(JSON.stringify(['form', reader, id]));
  return `${id}.${signature.digest('base64url')}`;
}

export function isFormKey(key: string, secret: string, reader: string): boolean {
  return isSameSecret(key, formKey(secret, reader, key.split('.')[0]));
}
