import { createHash } from 'node:crypto';
import type { Address } from './address.js';
import { time } from './format.js';
import { postForm } from './forms.js';
import { type Content, Html, html } from './html.js';
import type { PageContext, View } from './page.js';
import { SLOW_PARTS_SCRIPT } from './slow-part.js';
import { STYLE } from './style/index.js';

export const SIGN_OUT_PATH = '/sign-out';

const SECTIONS = [
  ['Attention', '/'],
  ['Close', '/close'],
  ['Reports', '/reports'],
  ['Snapshots', '/snapshots'],
  ['Runs', '/runs'],
  ['Project', '/project'],
] as const;

const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** For a served page's Content-Security-Policy. The script fetches slow parts, so it needs `connect-src 'self'`. */
export const STYLE_HASH: string = hashOf(STYLE);
export const SCRIPT_HASH: string = hashOf(SLOW_PARTS_SCRIPT);

const SITE_POLICY = `default-src 'none'; style-src ${STYLE_HASH}; base-uri 'none'; form-action 'none'`;

/** A whole document. It carries its style, so that one page of a site can be sent on alone. */
export function layOut(context: PageContext, address: Address, view: View): string {
  const { project, timezone, target } = context.session.project.manifest;
  const { title, parents = [], status, subtitle, actions, lead, body } = view;
  const trail = parents.map(({ name, href }) => html`<a href="${href}">${name}</a>`);
  const titles = new Set([title, ...parents.slice(1).map(({ name }) => name), project]);
  const head = context.viewer
    ? view.refreshSeconds !== undefined && html`<meta http-equiv="refresh" content="${view.refreshSeconds}">`
    : html`<meta http-equiv="Content-Security-Policy" content="${SITE_POLICY}">`;
  const content = html`
    <a class="skip" href="#content">Skip to the content</a>
    ${topBar(context, address)}
    <main id="content" tabindex="-1">
      ${context.notice}
      ${trail.length > 0 && html`<nav class="parents" aria-label="Breadcrumb">${trail}</nav>`}
      <div class="heading">
        <div><div class="title"><h1>${title}</h1>${status}</div>${subtitle && html`<p class="subtitle">${subtitle}</p>`}</div>
        ${actions && html`<div class="actions">${actions}</div>`}
      </div>
      ${lead}
      <div id="page-body">${body}</div>
    </main>
    <footer>
      ${project} (${target.schema}). Times are in ${timezone}.
      ${!context.viewer && html`These pages hold row values. <code>annals site</code> brings them up to date.`}
    </footer>
    ${context.viewer && html`<script>${new Html(SLOW_PARTS_SCRIPT)}</script>`}`;
  return wholeDocument([...titles].join(' · '), head, content);
}

/** A page that needs no database and shows nothing of the project, such as one to sign in. */
export function plainPage(title: string, body: Content, head?: Content): string {
  const content = html`<main class="alone"><b class="brand">annals</b><h1>${title}</h1>${body}</main>`;
  return wholeDocument(`${title} · annals`, head, content);
}

function topBar(context: PageContext, { path }: Address): Html {
  const { viewer, link, session } = context;
  const { project, timezone } = session.project.manifest;
  const [, first] = path.split('/');
  const current = first === 'attention' ? '/' : `/${first}`;
  const links = SECTIONS.map(
    ([name, to]) => html`<a href="${link(to)}"${to === current && html` aria-current="true"`}>${name}</a>`,
  );
  const who = viewer
    ? html`
      <span>${viewer.name}</span>
      ${viewer.canSignOut && postForm(context, SIGN_OUT_PATH, {}, html`<button class="quiet">Sign out</button>`)}`
    : html`<span>As of ${time(new Date().toISOString(), timezone)}</span>`;
  return html`
    <header><div>
      <span class="owner"><b class="brand">annals</b><span>${project}</span></span>
      <nav aria-label="Sections">${links}</nav>
      <div class="viewer">${who}</div>
    </div></header>`;
}

function wholeDocument(title: string, head: Content, body: Content): string {
  return html`<!doctype html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      ${head}
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <meta name="robots" content="noindex">
      <title>${title}</title>
      <style>${new Html(STYLE)}</style>
    </head>
    <body>${body}</body>
    </html>
  `.text;
}
