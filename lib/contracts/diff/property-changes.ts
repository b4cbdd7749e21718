import type { Property, Range, TypeOptions } from '../../project/contract.js';
import { integerRange } from '../checks/formats.js';
import { parseDecimal } from '../ranges.js';
import { compareTypes, logicalTypeOf, parseType, type TypeName } from '../types.js';
import { breaking, fromTo, harmless, type Note, noteOtherKeys, tightened } from './change.js';
import { noteRanges } from './range-changes.js';

const INTEGER_DIGITS = new Map([
  ['smallint', 5],
  ['integer', 10],
  ['bigint', 19],
]);
const TEXT_RANKS = ['character', 'character varying', 'text'];
const WIDER = 'Consumers that copy it may need the wider type too.';
/** Those from `id` on are compared where properties are paired. */
const COMPARED_KEYS = [
  ...['logicalType', 'physicalType', 'anyTime', 'required', 'unique', 'classification', 'options'],
  ...['id', 'name', 'column', 'items', 'keys', 'values', 'properties'],
] as (keyof Property)[];

/** Notes the changes to a property's types, flags and options. */
export function noteProperty(note: Note, before: Property, after: Property): void {
  noteIncomparable(note, 'logicalType', logicalOf(before), logicalOf(after));
  notePhysicalType(note, before.physicalType, after.physicalType);
  for (const flag of ['required', 'unique'] as const) noteFlag(note, flag, before[flag], after[flag]);
  if (before.classification !== after.classification) {
    note(harmless(fromTo('classification', before.classification, after.classification), 'Check who may read it.'));
  }
  noteOptions(note, before.options, after.options);
  const isAnyTime = (property: Property): boolean => Boolean(property.anyTime) && property.physicalType === undefined;
  if (before.logicalType === after.logicalType && isAnyTime(before) !== isAnyTime(after)) {
    note(isAnyTime(after) ? breaking('date now covers times too') : tightened('date no longer covers times'));
  }
  noteOtherKeys(note, before, after, COMPARED_KEYS);
}

export function noteFlag(note: Note, name: string, before = false, after = false): void {
  if (before !== after) note(after ? tightened(`${name} was added`) : breaking(`${name} was removed`));
}

/** For a setting whose values have no order: adding it tightens the contract, and any other change breaks it. */
export function noteIncomparable(note: Note, name: string, before: unknown, after: unknown): void {
  if (before !== after) note((before === undefined ? tightened : breaking)(fromTo(name, before, after)));
}

/** Each item of the list narrows what is good, unless `allows`. */
export function noteList(
  note: Note,
  name: string,
  before: readonly string[],
  after: readonly string[],
  allows = false,
): void {
  const [gained, lost] = [
    after.filter((item) => !before.includes(item)),
    before.filter((item) => !after.includes(item)),
  ];
  if (gained.length > 0) note((allows ? breaking : tightened)(`${name} gained ${gained.join(', ')}`));
  if (lost.length > 0) note((allows ? tightened : breaking)(`${name} lost ${lost.join(', ')}`));
}

/** A `date` of ODCS 3.0 may have been a timestamp all along. */
function logicalOf({ logicalType, anyTime, physicalType = 'date' }: Property): string | undefined {
  const stored = anyTime ? logicalTypeOf({ base: physicalType, kind: 'plain' }) : undefined;
  return stored?.startsWith('time') ? stored : logicalType;
}

function notePhysicalType(note: Note, before: string | undefined, after: string | undefined): void {
  if (before === undefined || after === undefined) {
    noteIncomparable(note, 'physicalType', before, after);
    return;
  }
  const [from, to] = [parseType(before), parseType(after)];
  if (compareTypes(from, to) === 'same' && compareTypes(to, from) === 'same') return;
  const what = fromTo('physicalType', before, after);
  note(canHoldAllOf(to, from) ? harmless(what, WIDER) : breaking(what));
}

function canHoldAllOf(wide: TypeName, narrow: TypeName): boolean {
  if (wide.isArray !== narrow.isArray) return false;
  const unlimited = Number.POSITIVE_INFINITY;
  const [size = unlimited, narrowSize = unlimited] = [wide.modifiers[0], narrow.modifiers[0]];
  const [rank, narrowRank] = [TEXT_RANKS.indexOf(wide.name), TEXT_RANKS.indexOf(narrow.name)];
  if (rank >= 0 && narrowRank >= 0) return Math.min(rank, 1) >= Math.min(narrowRank, 1) && size >= narrowSize;

  const digits = INTEGER_DIGITS.get(narrow.name);
  if (digits !== undefined && INTEGER_DIGITS.has(wide.name)) return (INTEGER_DIGITS.get(wide.name) ?? 0) >= digits;
  if (wide.name === 'numeric' && (digits !== undefined || narrow.name === 'numeric')) {
    const [scale = 0, narrowScale = 0] = [wide.modifiers[1], narrow.modifiers[1]];
    return size === unlimited || (scale >= narrowScale && size - scale >= (digits ?? narrowSize) - narrowScale);
  }
  return wide.name === narrow.name ? size >= narrowSize : wide.name === 'double precision' && narrow.name === 'real';
}

function noteOptions(note: Note, before: TypeOptions, after: TypeOptions): void {
  const bounds: (keyof TypeOptions)[] = [];
  const noteBounds = (
    names: readonly (keyof TypeOptions)[],
    rangesOf: (options: TypeOptions) => Range[],
    isCount = false,
  ): void => {
    bounds.push(...names);
    const edits = names
      .filter((name) => before[name] !== after[name])
      .map((name) => fromTo(name, before[name], after[name]));
    noteRanges(note, edits.join('; '), rangesOf(before), rangesOf(after), isCount ? 'counts' : 'any');
  };
  noteBounds(['minimum', 'exclusiveMinimum'], (of) => [
    { min: of.minimum },
    { min: of.exclusiveMinimum, minOpen: true },
  ]);
  noteBounds(['maximum', 'exclusiveMaximum'], (of) => [
    { max: of.maximum },
    { max: of.exclusiveMaximum, maxOpen: true },
  ]);
  for (const size of ['Length', 'Items', 'Properties'] as const) {
    noteBounds([`min${size}`], (of) => [{ min: of[`min${size}`] }], true);
    noteBounds([`max${size}`], (of) => [{ max: of[`max${size}`] }], true);
  }
  if (integerRange(before.format ?? '') && integerRange(after.format ?? '')) {
    noteBounds(['format'], (of) => {
      const [min, max] = integerRange(of.format ?? '') ?? [];
      return [{ min, max }];
    });
  } else noteIncomparable(note, 'format', before.format, after.format);

  const step = parseDecimal(before.multipleOf ?? '0');
  const newStep = parseDecimal(after.multipleOf ?? '0');
  if (!step.eq(newStep)) {
    const isTighter = step.eq(0) || (newStep.gt(0) && newStep.mod(step).eq(0));
    note((isTighter ? tightened : breaking)(fromTo('multipleOf', before.multipleOf, after.multipleOf)));
  }
  for (const name of ['pattern', 'timezone'] as const) noteIncomparable(note, name, before[name], after[name]);
  const [zone, newZone] = [before, after].map(({ defaultTimezone = 'UTC' }) => defaultTimezone.replace(/^Etc\//, ''));
  noteIncomparable(note, 'defaultTimezone', zone, newZone);
  noteFlag(note, 'uniqueItems', before.uniqueItems, after.uniqueItems);
  noteList(note, 'the list of required keys', before.required ?? [], after.required ?? []);
  noteOtherKeys(note, before, after, [
    ...bounds,
    'format',
    'multipleOf',
    'pattern',
    'timezone',
    'defaultTimezone',
    'uniqueItems',
    'required',
  ]);
}
