import { TemplateFault } from '../fault.js';
import { charge, chargeText, checkTextSize } from '../limits.js';
import { toFloat, truncate } from '../values/floats.js';
import { escapeCodePoint, repr, str } from '../values/printing.js';
import { asIndex, asInt, asMapping, asNumber, codePoints, mappingOf } from '../values/protocols.js';
import { Tuple, Undefined, type Value } from '../values/values.js';
import { character, type FormatSpec, formatFloat, formatInt, formatText, formatValue } from './format-spec.js';

const PERCENT_FIELD = /%(?:\(([^()]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?[hlL]?(.?)/gs;
const BRACE_FIELD = /\{\{|\}\}|\{([^{}!:]*)(?:!([^{}:]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g;
const FIELD_STEP = /\.([^.[]+)|\[([^\][]+)\]/g;

/** Follows one `.name` or `[key]` step of a field. */
type FollowStep = (target: Value, key: string | bigint, dotted: boolean) => Value;

/** A step of a path that is all digits is an index. */
export function indexOrKey(step: string): bigint | string {
  return /^\d{1,18}$/.test(step) ? BigInt(step) : step;
}

function fillFields(template: string, field: RegExp, fill: (match: RegExpExecArray) => string): string {
  chargeText(template.length);
  let text = '';
  let at = 0;
  for (const match of template.matchAll(field)) {
    charge(4);
    text += template.slice(at, match.index) + fill(match);
    checkTextSize(text.length);
    at = match.index + match[0].length;
  }
  return text + template.slice(at);
}

function convert(value: Value, conversion: string): string {
  if (conversion === 's') return str(value);
  if (conversion === 'r') return repr(value);
  if (conversion === 'a') return repr(value).replace(/\P{ASCII}/gu, escapeCodePoint);
  throw new TemplateFault(`unknown conversion '!${conversion}' in the format`);
}

function found(value: Value | undefined, field: string): Value {
  if (value === undefined) throw new TemplateFault(`the format has no value for ${field}`);
  return value;
}

/** Python's `template % operand`. */
export function formatPercent(template: string, operand: Value): string {
  const values = operand instanceof Tuple ? operand.items : [operand];
  let used = 0;
  const text = fillFields(template, PERCENT_FIELD, ([field, key, flags = '', widthText, precisionText, type = '']) => {
    if (field === '%%') return '%';
    if (!/[sracdiuoxXeEfFgG]/.test(type))
      throw new TemplateFault(`cannot read '${field}' in the format. Write %% for a % sign`);
    const next = (): Value => found(values[used++], `'${field}'`);
    const sizeFrom = (written = ''): number => (written === '*' ? asIndex(next()) : Number(written));
    const width = sizeFrom(widthText);
    const precision = precisionText === undefined ? undefined : Math.max(0, sizeFrom(precisionText));
    const value = key === undefined ? next() : found(asMapping(operand).get(key), `'${field}'`);
    const left = flags.includes('-') || width < 0;
    const zeros = flags.includes('0') && !left && !'srac'.includes(type);
    return percentField(value, {
      fill: zeros ? '0' : ' ',
      align: left ? '<' : zeros ? '=' : '>',
      sign: ['+', ' '].find((sign) => flags.includes(sign)),
      alternate: flags.includes('#'),
      width: Math.abs(width),
      grouping: undefined,
      precision,
      type,
    });
  });
  // Python lets a lone operand go unused when it could have served named fields.
  const subscriptable = Array.isArray(operand) || operand instanceof Undefined || mappingOf(operand) !== undefined;
  if (used < values.length && !subscriptable)
    throw new TemplateFault('the format has fewer fields than it was given values');
  return text;
}

function percentField(value: Value, spec: FormatSpec): string {
  const { type } = spec;
  if ('sra'.includes(type)) return formatText(convert(value, type), spec);
  if ('diu'.includes(type)) return formatInt(truncate(asNumber(value)), spec);
  if ('oxX'.includes(type)) return formatInt(asInt(value), spec);
  if (type !== 'c') return formatFloat(toFloat(asNumber(value)), spec);
  return formatText(
    typeof value === 'string' && codePoints(value).length === 1 ? value : character(asInt(value)),
    spec,
  );
}

/** Python's `template.format(…)`. */
export function formatBraces(
  template: string,
  args: readonly Value[],
  named: (name: string) => Value | undefined,
  followStep: FollowStep,
): string {
  let automatic = 0;
  let numbered = false;

  function resolve(path: string): Value {
    const head = path.split(/[.[]/, 1)[0] ?? '';
    const isNumber = /^\d+$/.test(head);
    numbered ||= isNumber;
    let value = found(head === '' ? args[automatic++] : isNumber ? args[Number(head)] : named(head), `'{${path}}'`);
    if (numbered && automatic > 0) throw new TemplateFault('the format mixes {} with numbered fields');
    for (const [, name, key = ''] of path.slice(head.length).matchAll(FIELD_STEP)) {
      value = followStep(value, name ?? indexOrKey(key), name !== undefined);
    }
    return value;
  }

  function fill([field, path, conversion, spec = '']: RegExpExecArray): string {
    if (field === '{{' || field === '}}') return field.charAt(0);
    if (path === undefined) throw new TemplateFault(`the format has a lone '${field}'. Write it twice to keep it`);
    const value = resolve(path);
    return formatValue(conversion ? convert(value, conversion) : value, fillFields(spec, BRACE_FIELD, fill));
  }

  return fillFields(template, BRACE_FIELD, fill);
}
