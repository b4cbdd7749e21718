import type { QueryValues } from './address.js';
import { type Html, html } from './html.js';
import type { PageContext } from './page.js';

/** Finds what `slowPart` writes. The first group is the link's target. */
export const SLOW_PART = /<div class="slow" aria-live="polite"><a href="([^"]*)">[^<]*<\/a><\/div>/g;

/**
 * Shows the body of another page, without waiting for it. A script fetches it once this page is there, and
 * `annals site` writes it in place. Failing both, it is a link with this label.
 */
export function slowPart({ link }: PageContext, label: string, path: string, query?: QueryValues): Html {
  return html`<div class="slow" aria-live="polite"><a href="${link(path, query)}">${label}</a></div>`;
}

/** The console's only script. */
export const SLOW_PARTS_SCRIPT = `
for (const part of document.querySelectorAll('.slow')) {
  part.setAttribute('aria-busy', 'true');
  fetch(part.querySelector('a').href)
    .then((response) => response.text())
    .then((text) => new DOMParser().parseFromString(text, 'text/html').getElementById('page-body'))
    .then((body) => body && part.replaceChildren(...body.childNodes))
    .catch(() => {})
    .finally(() => part.removeAttribute('aria-busy'));
}`;
