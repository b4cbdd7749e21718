import { charge, chargeText, joinBounded } from '../limits.js';
import { floatRepr } from './floats.js';
import { Dict, HostObject, Tuple, Undefined, type Value, ValueSet } from './values.js';

const NEEDS_ESCAPE = /['\\]|(?! )[\p{C}\p{Z}]/gu;
const SHORT_ESCAPES = new Map(Object.entries({ '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t' }));

/** Python's `str`: what `{{ value }}` prints. */
export function str(value: Value): string {
  if (typeof value === 'string') return value;
  if (value instanceof Undefined) return '';
  return value instanceof HostObject && value.str ? value.str() : repr(value);
}

/** `str`, for a caller that goes on to read the whole text. */
export function textOf(value: Value): string {
  const text = str(value);
  chargeText(text.length);
  return text;
}

export function repr(value: Value): string {
  switch (typeof value) {
    case 'string':
      return quote(value);
    case 'bigint': {
      const digits = String(value);
      charge(digits.length / 8);
      return digits;
    }
    case 'number':
      return floatRepr(value);
    case 'boolean':
      return value ? 'True' : 'False';
    case 'function':
      return '<function>';
  }
  if (value === null) return 'None';
  if (Array.isArray(value)) return `[${joinBounded(value, ', ', repr)}]`;
  if (value instanceof Tuple) return `(${joinBounded(value.items, ', ', repr)}${value.items.length === 1 ? ',' : ''})`;
  if (value instanceof Dict) return `{${joinBounded(value, ', ', ([key, item]) => `${repr(key)}: ${repr(item)}`)}}`;
  if (value instanceof ValueSet) return value.size === 0 ? 'set()' : `{${joinBounded(value, ', ', repr)}}`;
  if (value instanceof Undefined) return 'Undefined';
  return value.repr?.() ?? `<${value.typeName}>`;
}

function quote(text: string): string {
  chargeText(text.length);
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'";
  const inner = text.replace(NEEDS_ESCAPE, (character) => {
    charge(1);
    if (character === "'") return mark === "'" ? "\\'" : character;
    return SHORT_ESCAPES.get(character) ?? escapeCodePoint(character);
  });
  return mark + inner + mark;
}

export function escapeCodePoint(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  if (hex.length <= 2) return `\\x${hex.padStart(2, '0')}`;
  return hex.length <= 4 ? `\\u${hex.padStart(4, '0')}` : `\\U${hex.padStart(8, '0')}`;
}
