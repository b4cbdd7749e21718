import type { QueryValues } from './address.js';
import { type Content, type Html, html } from './html.js';
import type { PageContext } from './page.js';

/** A form that writes. Nothing in a written site. */
export function postForm({ viewer }: PageContext, path: string, hidden: QueryValues, content: Content): Content {
  return viewer && html`<form method="post" action="${path}">${hiddenFields(hidden)}${content}</form>`;
}

/** A form that leads to a page, with its fields in a row. Nothing in a written site. */
export function getForm({ viewer }: PageContext, path: string, hidden: QueryValues, content: Content): Content {
  return viewer && html`<form class="row" method="get" action="${path}">${hiddenFields(hidden)}${content}</form>`;
}

/** A control with its label above it. */
export function field(label: string, control: Content, hint?: Content): Html {
  return html`<label class="field"><span>${label}</span>${control}${hint && html`<small>${hint}</small>`}</label>`;
}

export function select(
  name: string,
  options: readonly (readonly [value: string | number, label: string])[],
  chosen: string | number | undefined,
): Html {
  const each = options.map(
    ([value, label]) =>
      html`<option value="${value}"${String(value) === String(chosen) && html` selected`}>${label}</option>`,
  );
  return html`<select name="${name}">${each}</select>`;
}

function hiddenFields(values: QueryValues): Content {
  return Object.entries(values).map(
    ([name, value]) => value !== undefined && html`<input type="hidden" name="${name}" value="${value}">`,
  );
}
