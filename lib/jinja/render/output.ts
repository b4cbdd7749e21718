import { checkTextSize } from '../limits.js';
import { countNewlines } from '../syntax/lexer.js';
import { str } from '../values/printing.js';
import type { Value } from '../values/values.js';

interface Span {
  readonly start: number;
  readonly line: number;
  /** Text copied from the template moves down the file with each newline; a printed value stays on its line. */
  readonly copied: boolean;
}

export class Output {
  text = '';

  copy(text: string, _line: number): void {
    this.#append(text);
  }

  print(value: Value, _line: number): void {
    this.#append(str(value));
  }

  #append(text: string): void {
    checkTextSize(this.text.length + text.length);
    this.text += text;
  }
}

/** Output that remembers which line produced each part of it. */
export class MappedOutput extends Output {
  readonly #spans: Span[] = [];
  #lastPrinted: Value = '';

  override copy(text: string, line: number): void {
    this.#spans.push({ start: this.text.length, line, copied: true });
    super.copy(text, line);
  }

  override print(value: Value, line: number): void {
    this.#spans.push({ start: this.text.length, line, copied: false });
    this.#lastPrinted = value;
    super.print(value, line);
  }

  get value(): Value {
    return this.#spans.length === 1 && !this.#spans[0]?.copied ? this.#lastPrinted : this.text;
  }

  lineAt(offset: number): number | undefined {
    const at = Math.max(0, Math.min(offset, this.text.length - 1));
    const span = this.#spans.findLast(({ start }) => start <= at);
    return span && span.line + (span.copied ? countNewlines(this.text.slice(span.start, at)) : 0);
  }
}
