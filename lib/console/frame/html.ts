import { unicodeEscape } from '../../files/text/unicode-escape.js';

/** Markup that is safe to write as it is. Build it with {@link html}. */
export class Html {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Content = Html | string | number | false | undefined | readonly Content[];

const ENTITIES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  "'": '&#39;',
};

/** Control characters, and those that turn the direction of the text around them. Line breaks and tabs stay. */
const INVISIBLE = /[^\P{Cc}\n\r\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Strings are escaped for text and for quoted attributes, in HTML and SVG alike. `false` and `undefined` are nothing. */
export function html(strings: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(strings.map((text, index) => text.replace(/\n\s*/g, '\n') + toMarkup(values[index])).join(''));
}

function toMarkup(content: Content): string {
  if (content === false || content === undefined) return '';
  if (content instanceof Html) return content.text;
  if (typeof content === 'object') return content.map(toMarkup).join('');
  return String(content)
    .replace(INVISIBLE, unicodeEscape)
    .replace(/[&<>"']/g, (character) => ENTITIES[character] ?? '');
}
