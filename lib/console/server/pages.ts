import type { Context } from 'hono';
import { isDeclared } from '../../reports/approvals/rules.js';
import { answer, servedLink } from '../answer.js';
import { addressOf } from '../frame/address.js';
import { html } from '../frame/html.js';
import { SIGN_OUT_PATH } from '../frame/layout.js';
import type { Viewer } from '../frame/page.js';
import { formKey } from './form-keys.js';
import { attachment } from './headers.js';
import { type Notice, showNotice } from './notice.js';
import type { ConsoleOptions } from './options.js';
import { takeOutcome } from './outcome.js';
import { mayRead, maySign, type Person } from './roles.js';
import { TOKEN_PARAMETER } from './token.js';

/** Their messages are the database's or AWS's own. */
const UNSHOWN_CODES = ['sql_error', 'data_api_refused', 'database_locked'];

/** Answers with a page or a download, to someone who may read. */
export async function showPage(context: Context, options: ConsoleOptions): Promise<Response> {
  const { signIn } = options;
  const person = await signIn.identify(context);
  if (!person) return signIn.challenge(context);
  const { manifest } = await options.project();
  if (!mayRead(person, signIn.roles, manifest)) return showNotice(context, noAccess(person));

  const viewer: Viewer = {
    name: person.name,
    verified: person.verified || signIn.roles.isCheckedElsewhere === true,
    canSignOut: person.issuer !== undefined,
    maySign: (report) => isDeclared(manifest, report) && maySign(person, signIn.roles, manifest, report),
    newFormKey: () => formKey(signIn.secret, person.name),
  };
  const { pathname, searchParams } = new URL(context.req.url);
  searchParams.delete(TOKEN_PARAMETER);
  const address = addressOf(pathname, Object.fromEntries(searchParams));
  const answered = await options.read(async (session) =>
    answer({ session, viewer, link: servedLink, notice: await takeOutcome(context, signIn) }, address),
  );
  if ('bytes' in answered) {
    const headers = { 'Content-Type': answered.mediaType, 'Content-Disposition': attachment(answered.fileName) };
    return context.body(new Uint8Array(answered.bytes), 200, headers);
  }
  if (answered.error && UNSHOWN_CODES.includes(answered.error.code)) throw answered.error;
  if (answered.status === 500) options.onError(answered.error);
  return context.html(answered.html, answered.status);
}

function noAccess({ name }: Person): Notice {
  return {
    status: 403,
    title: 'You have no access',
    text: `You are signed in as ${name}. Ask whoever runs this console to add you to its viewers.`,
    more: html`<form method="post" action="${SIGN_OUT_PATH}"><button>Sign out</button></form>`,
  };
}
