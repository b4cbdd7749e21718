import type { Excerpt } from '../excerpt.js';
import { type Content, type Html, html } from '../frame/html.js';
import { grouped } from './format.js';

type Tone = 'good' | 'warn' | 'bad' | 'plain';

/** A heading alone, or one over figures, which align to the right. */
type Heading = string | { readonly figures: Content };

/** It scrolls sideways where it must, by keyboard too. The first cell of a row names the row. */
export function table(name: string, headings: readonly Heading[], rows: readonly (readonly Content[])[]): Html {
  const align = (index: number): Content => typeof headings[index] === 'object' && html` class="figures"`;
  const head = headings.map(
    (heading, index) =>
      html`<th scope="col"${align(index)}>${typeof heading === 'string' ? heading : heading.figures}</th>`,
  );
  const body = rows.map(
    ([first, ...rest]) => html`
      <tr><th scope="row"${align(0)}>${first}</th>${rest.map((cell, index) => html`<td${align(index + 1)}>${cell}</td>`)}</tr>`,
  );
  return scrolling(name, html`<table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table>`);
}

export function scrolling(name: string, content: Content): Html {
  return html`<div class="scroll" tabindex="0" role="group" aria-label="${name}">${content}</div>`;
}

export function collapsible(summary: Content, content: Content, isOpen = false): Html {
  return html`<details${isOpen && html` open`}><summary>${summary}</summary>${content}</details>`;
}

export function badge(tone: Tone, text: string): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

export function note(text: Content): Html {
  return html`<p class="note">${text}</p>`;
}

export function callout(tone: Tone, text: Content): Html {
  return html`<div class="callout ${tone}">${text}</div>`;
}

/** What a page does not show, and where to find it. */
export function leftOut(text: Content): Html {
  return html`<p class="note left-out"><b>Left out:</b> ${text}</p>`;
}

/** Nothing if the list is whole. */
export function omittedNote({ shown, total }: Excerpt<unknown>, what: string, advice?: Content): Content {
  return (
    total > shown.length && leftOut(html`${grouped(total - shown.length)} of ${grouped(total)} ${what}. ${advice}`)
  );
}

export function seeCommand(line: string): Html {
  return html`See <code class="command">${line}</code>`;
}

export function tiles(facts: readonly (readonly [label: string, fact: Content, detail?: Content])[]): Html {
  const each = facts.map(
    ([label, fact, detail]) =>
      html`<div><dt>${label}</dt><dd>${fact}${detail && html`<small>${detail}</small>`}</dd></div>`,
  );
  return html`<dl class="tiles">${each}</dl>`;
}
