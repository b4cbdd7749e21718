import type { Context, Hono } from 'hono';
import type { CookieSpec, SignedCookie } from './cookies.js';
import type { Person, Roles } from './roles.js';

/** A way to know who asks: `token.ts` or `oidc.ts`. Neither touches the database. */
export interface SignIn {
  readonly roles: Roles;
  /** Signs the keys of forms. */
  readonly secret: string;
  /** What it answers before anyone is known. */
  readonly routes: Hono;
  /** The only origin from which a form is taken. */
  origin(context: Context): string;
  cookie<Value>(context: Context, spec: CookieSpec<Value>): SignedCookie<Value>;
  identify(context: Context): Promise<Person | undefined>;
  /** The answer to someone unknown who asks for a page. */
  challenge(context: Context): Response;
}
