import type { Context } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { type Content, html } from '../frame/html.js';
import { plainPage } from '../frame/layout.js';

/** A page of the server's own, which needs no database and shows nothing of the project. */
export interface Notice {
  readonly status: ContentfulStatusCode;
  readonly title: string;
  readonly text: string;
  /** Between the text and the link. */
  readonly more?: Content;
  readonly link?: { readonly label: string; readonly href: string } | undefined;
  /** The browser loads the address again after this long. */
  readonly retrySeconds?: number | undefined;
}

export function showNotice(context: Context, { status, title, text, more, link, retrySeconds }: Notice): Response {
  const body = html`
    <p class="message">${text}</p>
    ${more}
    ${link && html`<p><a class="button" href="${link.href}">${link.label}</a></p>`}`;
  const head = retrySeconds !== undefined && html`<meta http-equiv="refresh" content="${retrySeconds}">`;
  if (retrySeconds !== undefined) context.header('Retry-After', String(retrySeconds));
  return context.html(plainPage(title, body, head), status);
}
