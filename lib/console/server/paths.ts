import { isIPv4 } from 'node:net';

export const SIGN_IN_PATH = '/sign-in';
/** The one address that an issuer must know. */
export const CALLBACK_PATH = '/sign-in/callback';
export const SIGNED_OUT_PATH = '/signed-out';
export const DECISIONS_PATH = '/decisions';

const ANY_ORIGIN = 'http://console.invalid';

/** A path of the console itself, fit for a `Location` header. Whatever would lead elsewhere gives the first page. */
export function returnPath(written: string | undefined): string {
  if (!written?.startsWith('/') || !URL.canParse(written, ANY_ORIGIN)) return '/';
  const { origin, pathname, search, hash } = new URL(written, ANY_ORIGIN);
  // `/.//host` becomes `//host`, which a browser takes for another site.
  return origin === ANY_ORIGIN && !pathname.startsWith('//') ? pathname + search + hash : '/';
}

/** Takes a host as a URL or a socket spells it. */
export function isLoopback(host: string): boolean {
  return isIPv4(host) ? host.startsWith('127.') : ['localhost', '::1', '[::1]'].includes(host.toLowerCase());
}
