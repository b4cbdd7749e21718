import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { SIGN_OUT_PATH } from '../frame/layout.js';
import { personOf, wantedClaims } from './claims.js';
import { type CookieSpec, type SignedCookie, signedCookie } from './cookies.js';
import { checksSchema, openIssuer } from './issuer.js';
import { type Notice, showNotice } from './notice.js';
import { CALLBACK_PATH, returnPath, SIGN_IN_PATH, SIGNED_OUT_PATH } from './paths.js';
import { personSchema } from './roles.js';
import type { OidcSettings } from './settings.js';
import type { SignIn } from './sign-in.js';

const SESSION = { name: 'annals_session', schema: personSchema, lifeSeconds: 8 * 3600 };
const ATTEMPT = { name: 'annals_sign_in', schema: checksSchema.extend({ back: z.string() }), lifeSeconds: 15 * 60 };
/** The issuer still knows who left, and would sign the next person at this browser in as them. */
const HAS_SIGNED_OUT = { name: 'annals_signed_out', schema: z.boolean(), lifeSeconds: 30 * 24 * 3600 };
/** It must fit into a cookie. */
const LONGEST_RETURN_PATH = 2000;

const SIGN_IN = { label: 'Sign in', href: SIGN_IN_PATH };
const SIGNED_OUT: Notice = {
  status: 200,
  title: 'You are signed out',
  text: 'You can close this page.',
  link: SIGN_IN,
};
const ENDED: Notice = { status: 401, title: 'You are no longer signed in', text: 'Sign in again to go on.' };
const EXPIRED: Notice = {
  status: 400,
  title: 'This sign-in has expired',
  text: 'It took too long, was begun in another window, or the browser keeps no cookies.',
  link: SIGN_IN,
};
const DENIED: Notice = {
  status: 403,
  title: 'You are not signed in',
  text: 'The sign-in was cancelled, or your account may not use this application.',
  link: SIGN_IN,
};
const UNVERIFIED: Notice = {
  status: 403,
  title: 'Your account has no verified name',
  text:
    'Signatures are recorded under a name that the sign-in service vouches for. Verify your email address there, ' +
    'or ask whoever runs this console to check ANNALS_CONSOLE_NAME_CLAIM.',
  link: SIGN_IN,
};

/** For a team. The person is kept in a signed cookie, and none of the issuer's tokens is kept at all. */
export function oidcSignIn(settings: OidcSettings): SignIn {
  const { origin } = settings;
  if (origin === undefined)
    throw new UsageError('bad_usage', 'Set ANNALS_CONSOLE_URL to the address that people open.');
  const issuer = openIssuer(settings, origin);
  // A change of these ends every session, since a name then means someone else.
  const secret = JSON.stringify([settings.cookieSecret, settings.issuer, settings.clientId, settings.nameClaim]);
  const cookie = <Value>(spec: CookieSpec<Value>): SignedCookie<Value> =>
    signedCookie(spec, { secret, isSecure: origin.startsWith('https:') });
  const session = cookie(SESSION);
  const attempt = cookie(ATTEMPT);
  const signedOut = cookie(HAS_SIGNED_OUT);

  async function begin(context: Context): Promise<Response> {
    const back = returnPath(context.req.query('back'));
    const { url, checks } = await issuer.begin({ asksAgain: (await signedOut.read(context)) === true });
    await attempt.write(context, { ...checks, back: back.length > LONGEST_RETURN_PATH ? '/' : back });
    return context.redirect(url, 303);
  }

  async function finish(context: Context): Promise<Response> {
    const begun = await attempt.read(context);
    if (!begun || begun.state !== context.req.query('state')) {
      return (await session.read(context)) ? context.redirect('/', 303) : showNotice(context, EXPIRED);
    }
    attempt.remove(context);
    if (context.req.query('error') === 'access_denied') return refuse(context, DENIED);
    const claims = await issuer.finish(new URL(context.req.url).search, begun, wantedClaims(settings));
    const person = personOf(claims, settings);
    if (!person) return refuse(context, UNVERIFIED);
    await session.write(context, person);
    signedOut.remove(context);
    return context.redirect(begun.back, 303);
  }

  async function signOut(context: Context): Promise<void> {
    session.remove(context);
    await signedOut.write(context, true);
  }

  async function refuse(context: Context, notice: Notice): Promise<Response> {
    await signOut(context);
    return showNotice(context, notice);
  }

  return {
    roles: settings,
    secret,
    routes: new Hono()
      .get(SIGN_IN_PATH, begin)
      .get(CALLBACK_PATH, finish)
      .get(SIGNED_OUT_PATH, async (context) =>
        (await session.read(context)) ? context.redirect('/', 303) : showNotice(context, SIGNED_OUT),
      )
      .post(SIGN_OUT_PATH, (context) => signOut(context).then(() => context.redirect(SIGNED_OUT_PATH, 303))),
    origin: () => origin,
    cookie: (_context, spec) => cookie(spec),
    identify: session.read,
    challenge(context) {
      const { pathname, search } = new URL(context.req.url);
      // With the origin, so that the cookie is set where the issuer sends people back to.
      const href = `${origin}${SIGN_IN_PATH}?${new URLSearchParams({ back: pathname + search })}`;
      if (context.req.header('sec-fetch-site') !== 'same-origin') return context.redirect(href, 303);
      // It may be a page's filter, which the security policy would not let be redirected to the issuer.
      context.header('Refresh', `0; url=${href}`);
      return showNotice(context, { ...ENDED, link: { ...SIGN_IN, href } });
    },
  };
}
