import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { signedCookie } from './cookies.js';
import { showNotice } from './notice.js';
import { isLoopback, returnPath } from './paths.js';
import { EVERYONE, type Roles } from './roles.js';
import { isSameSecret } from './same-secret.js';
import type { SignIn } from './sign-in.js';

export const TOKEN_PARAMETER = 'token';
const SESSION = { name: 'annals_session', schema: z.boolean(), lifeSeconds: 30 * 24 * 3600 };

interface TokenSettings extends Pick<Roles, 'isCheckedElsewhere'> {
  readonly token: string;
  readonly name: string;
}

/** For one person on their own machine. Whoever has the token reads, and signs as `name`, unverified. */
export function tokenSignIn({ token, name, isCheckedElsewhere }: TokenSettings): SignIn {
  // A browser shares cookies between the ports of a host, and two consoles may be open.
  const cookie: SignIn['cookie'] = (context, spec) =>
    signedCookie(
      { ...spec, name: `${spec.name}_${new URL(context.req.url).port}` },
      { secret: token, isSecure: false },
    );
  const hasToken = (context: Context): boolean => isSameSecret(context.req.query(TOKEN_PARAMETER) ?? '', token);
  const challenge = (context: Context): Response =>
    showNotice(context, {
      status: 401,
      title: 'Open the link from your terminal',
      text: 'annals serve prints a link with a token, and makes a new one each time it starts.',
    });

  const routes = new Hono().use(async (context, next) => {
    const url = new URL(context.req.url);
    // Another site can point its own name at this machine.
    if (!isLoopback(url.hostname)) return challenge(context);
    if (!hasToken(context)) return next();
    await cookie(context, SESSION).write(context, true);
    // Only a browser has an address bar to take the token out of.
    if (context.req.method === 'GET' && context.req.header('sec-fetch-dest') === 'document') {
      url.searchParams.delete(TOKEN_PARAMETER);
      return context.redirect(returnPath(url.pathname + url.search), 303);
    }
    await next();
    // A program may keep no cookie, and needs the token again where a form leads it.
    const location = context.res.headers.get('location');
    if (location === null) return;
    const target = new URL(location, url);
    target.searchParams.set(TOKEN_PARAMETER, token);
    context.header('Location', target.pathname + target.search + target.hash);
  });

  return {
    roles: { viewers: [EVERYONE], approvers: [EVERYONE], isCheckedElsewhere },
    secret: token,
    routes,
    origin: (context) => new URL(context.req.url).origin,
    cookie,
    async identify(context) {
      const isKnown = hasToken(context) || (await cookie(context, SESSION).read(context));
      return isKnown ? { name, verified: false, groups: [] } : undefined;
    },
    challenge,
  };
}
