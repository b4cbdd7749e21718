import { ConnectionError, DatabaseWakingError, SqlError } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import { html } from '../frame/html.js';
import { plainPage } from '../frame/layout.js';
import type { Notice } from './notice.js';
import { SIGN_IN_PATH } from './paths.js';

export const HOME = { label: 'Open the console', href: '/' };

export const CROSS_SITE: Notice = {
  status: 403,
  title: 'Nothing was recorded',
  text: "This request did not come from a page at the console's own address.",
  link: HOME,
};

const WAKING: Notice = {
  status: 503,
  title: 'The database is waking',
  text: 'It pauses while nobody uses it, and takes up to half a minute to start.',
  retrySeconds: 3,
};

const IN_USE: Notice = {
  status: 503,
  title: 'The database is in use',
  text: 'Another annals command has the embedded database, which serves one process at a time.',
  retrySeconds: 3,
};

const INSUFFICIENT_PRIVILEGE = '42501';
const NOT_GRANTED: Notice = {
  status: 403,
  title: 'The console lacks a right in the database',
  text: "A snapshot that has grants is shown only if they list the console's role. Ask whoever runs the console.",
  link: HOME,
};

/** The page for a state that ends by itself, and is no fault. */
export function waitNotice(error: unknown): Notice | undefined {
  if (error instanceof DatabaseWakingError) return WAKING;
  return error instanceof AnnalsError && error.code === 'database_locked' ? IN_USE : undefined;
}

/** Whether it belongs in the log. */
export function isFault(error: unknown): boolean {
  return !waitNotice(error) && !(error instanceof AnnalsError && error.code === 'nothing_recorded');
}

/** It gives only the error's code, since a message can name hosts, roles and files, or quote SQL. */
export function failureNotice(error: unknown): Notice {
  const code = error instanceof AnnalsError ? error.code : 'internal_error';
  const text = `Try again. If it goes on, give whoever runs this console the code ${code}. Its log has more.`;
  if (code === 'nothing_recorded') {
    return { status: 503, title: 'There is no history yet', text: "The pages appear after the project's first run." };
  }
  if (error instanceof SqlError && error.fields.sqlState === INSUFFICIENT_PRIVILEGE) return NOT_GRANTED;
  if (code === 'request_too_slow') {
    return {
      status: 504,
      title: 'This took too long',
      text: 'Try again, since a database that has just woken is slow.',
    };
  }
  if (code === 'sign_in_failed') {
    return { status: 502, title: 'The sign-in failed', text, link: { label: 'Sign in', href: SIGN_IN_PATH } };
  }
  return error instanceof ConnectionError
    ? { status: 503, title: 'The database does not answer', text }
    : { status: 500, title: 'Something went wrong', text };
}

/** For a host that limits the size of an answer. It keeps the headers that every answer has. */
export function tooLargeInPlaceOf(response: Response): Response {
  const headers = new Headers(response.headers);
  headers.delete('Content-Disposition');
  headers.set('Content-Type', 'text/html; charset=UTF-8');
  const text = html`<p class="message">Narrow it with a filter, or ask whoever runs this console to export it.</p>`;
  return new Response(plainPage('This is too large to send', text), { status: 500, headers });
}
