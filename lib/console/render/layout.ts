import { createHash } from 'node:crypto';
import { type Content, Html, html } from '../frame/html.js';
import type { SiteData } from '../gather/site-data.js';
import { OVERVIEW_FILE } from './file-names.js';
import { time } from './format.js';
import { STYLE } from './style.js';

export interface Section {
  readonly id: string;
  readonly title: string;
  readonly body: Content;
}

export interface Page {
  readonly title: string;
  /** Above the title: what kind of thing this is. */
  readonly category: Content;
  /** The page between the overview and this one. */
  readonly parent?: { readonly name: string; readonly file: string };
  readonly summary: Content;
  readonly sections: readonly Section[];
}

/** No script, image, font or request of any kind: only this one style sheet, by its hash. */
const POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'`,
  "base-uri 'none'",
  "form-action 'none'",
].join('; ');

/** A whole document. It carries its style, so that one page can be sent on alone. */
export function layOut(
  { manifest, writtenAt }: SiteData,
  { title, category, parent, summary, sections }: Page,
): string {
  const { project, timezone, target } = manifest;
  const titles = new Set([title, ...(parent ? [parent.name] : []), project]);
  return html`<!doctype html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${POLICY}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <meta name="robots" content="noindex">
      <title>${[...titles].join(' · ')}</title>
      <style>${new Html(STYLE)}</style>
    </head>
    <body>
      <a class="skip" href="#content">Skip to the content</a>
      <header>
        <nav aria-label="Breadcrumb">
          <b class="brand">annals</b>
          <a href="${OVERVIEW_FILE}">Overview</a>
          ${parent && html`<span aria-hidden="true">/</span><a href="${parent.file}">${parent.name}</a>`}
        </nav>
        <span>As of ${time(writtenAt, timezone)}</span>
      </header>
      <main id="content" tabindex="-1">
        <p class="kicker">${category}</p>
        <h1>${title}</h1>
        ${summary}
        ${sections.length > 1 && contents(sections)}
        ${sections.map(({ id, title: heading, body }) => html`<section id="${id}"><h2>${heading}</h2>${body}</section>`)}
      </main>
      <footer>
        The history of ${project}, schema ${target.schema}. Times are in ${timezone}. These pages hold row values.
        <code>annals site</code> brings them up to date.
      </footer>
    </body>
    </html>
  `.text;
}

function contents(sections: readonly Section[]): Html {
  const links = sections.map(({ id, title }) => html`<a href="#${id}">${title}</a>`);
  return html`<nav class="contents" aria-label="On this page">${links}</nav>`;
}
