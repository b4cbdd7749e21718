/**
 * The console's HTTP side, for `annals serve` and for Lambda. It keeps no state between requests. A `SignIn` says who
 * asks, `roles.ts` what they may do, `pages.ts` reads and `decisions.ts` writes.
 */
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { takeDecision } from './decisions.js';
import { CROSS_SITE, failureNotice, HOME, isFault, waitNotice } from './failures.js';
import { securityHeaders } from './headers.js';
import { type Notice, showNotice } from './notice.js';
import type { ConsoleOptions } from './options.js';
import { showPage } from './pages.js';
import { DECISIONS_PATH } from './paths.js';

export type ConsoleRouter = (request: Request) => Promise<Response>;

/** Several times the longest comment with the most reports of one act. */
const LARGEST_BODY_BYTES = 256 * 1024;

const TOO_LARGE: Notice = { status: 413, title: 'Nothing was recorded', text: 'Go back, and shorten the comment.' };
const NOT_FOUND: Notice = { status: 404, title: 'Not found', text: 'There is no form at this address.', link: HOME };

export function consoleRouter(options: ConsoleOptions): ConsoleRouter {
  const { signIn } = options;
  const app = new Hono();
  app.use(securityHeaders);
  app.use(async (context, next) => {
    const { method, path } = context.req;
    const origin = context.req.header('origin');
    // Only a browser names an origin. From any other program, `takeDecision` asks for the key of a page's form.
    const isTaken = origin === undefined ? path === DECISIONS_PATH : origin === signIn.origin(context);
    return ['GET', 'HEAD'].includes(method) || isTaken ? next() : showNotice(context, CROSS_SITE);
  });
  app.use(bodyLimit({ maxSize: LARGEST_BODY_BYTES, onError: refuseLargeBody }));
  // A browser asks for it by itself, which must neither begin a sign-in nor wake the database.
  app.get('/favicon.ico', (context) => context.body(null, 204));
  app.route('/', signIn.routes);
  app.post(DECISIONS_PATH, (context) => takeDecision(context, options));
  app.get('*', (context) => showPage(context, options));
  app.notFound((context) => showNotice(context, NOT_FOUND));
  app.onError((error, context) => {
    const wait = waitNotice(error);
    if (wait) return showNotice(context, { ...wait, text: `${wait.text} This page tries again by itself.` });
    if (isFault(error)) options.onError(error);
    return showNotice(context, failureNotice(error));
  });
  return async (request) => app.fetch(request);
}

function refuseLargeBody(context: Context): Response {
  // The rest of the body is never read, so the connection is of no further use.
  context.header('Connection', 'close');
  return showNotice(context, TOO_LARGE);
}
