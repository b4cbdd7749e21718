import type { ScalarTag } from 'yaml';
import { scalarTags, TIME, tag } from '../../files/yaml/scalars.js';
import { Dict, str, TemplateFault, type Value } from '../../jinja/index.js';
import { type Data, toValue } from '../data.js';
import { Moment } from './datetime.js';

/** YAML lets a time have parts of one digit, and spaces before its zone. */
function isoOf(text: string): string {
  const [time = '', zone = ''] = text.split(/(?<=:\d\d(?:\.\d*)?)\s*(?=Z$|[+-]\d\d?(?::\d\d)?$)/);
  const padded = (part: string): string => part.replace(/(?<![\d.])\d(?!\d)/g, '0$&');
  return padded(time.replace(/[Tt]|\s+/, ' ').replace(/\.$/, '')) + padded(zone);
}

/** Where dbt renders YAML, it spells an unquoted time anew, as `2026-01-02T03:04:05`. */
export const tagsWithIsoTimes: ScalarTag[] = [
  ...scalarTags,
  tag('timestamp', TIME, (text) => {
    const moment = text.includes(':') && Moment.parse(isoOf(text));
    return moment ? str(moment).replace(' ', 'T') : text;
  }),
];

/** Data that was read with `tagsWithTimes`, whose `{ $time: text }` become dates and datetimes. */
export function valueWithTimes(data: Data): Value {
  return withTimes(toValue(data));
}

function withTimes(value: Value): Value {
  if (Array.isArray(value)) return value.map(withTimes);
  if (!(value instanceof Dict)) return value;
  const text = value.get('$time');
  if (typeof text !== 'string') return new Dict([...value].map(([key, item]) => [key, withTimes(item)]));
  const moment = Moment.parse(isoOf(text));
  if (!moment) throw new TemplateFault(`${text} is not a date. Correct it, or put it in quotes.`);
  return text.includes(':') ? moment : moment.date;
}
