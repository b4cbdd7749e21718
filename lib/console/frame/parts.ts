import { type Content, type Html, html } from './html.js';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

export function section(title: string, body: Content, aside?: Content): Html {
  return html`<section><div class="section-head"><h2>${title}</h2>${aside}</div>${body}</section>`;
}

export function card(content: Content): Html {
  return html`<div class="card">${content}</div>`;
}

export function badge(tone: Tone, text: string): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/** Start the text with a `<b>`, which takes the tone's colour. */
export function notice(tone: Tone, text: Content): Html {
  return html`<div class="notice ${tone}">${text}</div>`;
}

export function note(text: Content): Html {
  return html`<p class="note">${text}</p>`;
}

export function emptyState(title: string, text?: Content): Html {
  return html`<div class="empty"><b>${title}</b>${text && html`<p>${text}</p>`}</div>`;
}

export function collapsible(summary: Content, content: Content, isOpen = false): Html {
  return html`<details${isOpen && html` open`}><summary>${summary}</summary>${content}</details>`;
}

export function command(line: string): Html {
  return html`<code class="command">${line}</code>`;
}

export interface Tile {
  readonly label: string;
  readonly value: Content;
  readonly detail?: Content;
  readonly tone?: Tone | undefined;
  readonly href?: string | undefined;
}

/** A tile is as wide as its value needs, so that a long figure never breaks. */
export function tiles(all: readonly Tile[]): Html {
  const each = all.map(({ label, value, detail, tone, href }) => {
    const name = href ? html`<a href="${href}">${label}</a>` : label;
    return html`<div${tone && html` class="${tone}"`}><dt>${name}</dt><dd><b>${value}</b>${detail && html`<small>${detail}</small>`}</dd></div>`;
  });
  return html`<dl class="tiles">${each}</dl>`;
}

/** Labels with their values. A pair without a value is left out. */
export function facts(pairs: readonly (readonly [label: string, value: Content])[]): Html {
  const each = pairs.map(([label, value]) => value && html`<div><dt>${label}</dt><dd>${value}</dd></div>`);
  return html`<dl class="facts">${each}</dl>`;
}

export interface Tab {
  readonly label: string;
  readonly href: string;
  readonly isCurrent: boolean;
  readonly count?: Content;
}

/** Each tab is a link to a page of its own. */
export function tabs(name: string, all: readonly Tab[]): Html {
  const each = all.map(
    ({ label, href, isCurrent, count }) =>
      html`<a href="${href}"${isCurrent && html` aria-current="page"`}>${label}${count !== undefined && html` <small>${count}</small>`}</a>`,
  );
  return html`<nav class="tabs" aria-label="${name}">${each}</nav>`;
}

/** It scrolls sideways where it must, by keyboard too. */
export function scrolling(name: string, content: Content): Html {
  return html`<div class="scroll" tabindex="0" role="group" aria-label="${name}">${content}</div>`;
}
