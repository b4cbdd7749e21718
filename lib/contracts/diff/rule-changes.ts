import type { Check, MetricCheck, Range, Rule, Thresholds } from '../../project/contract.js';
import { compareValues, describeRange } from '../ranges.js';
import { canonical } from '../read/document.js';
import { secondsOf } from '../read/durations.js';
import type { Odcs, OdcsServiceLevel } from '../read/odcs.js';
import { isFreshness } from '../read/references.js';
import { breaking, fromTo, harmless, match, type Note, noteOtherKeys, tightened } from './change.js';
import { noteFlag, noteIncomparable, noteList } from './property-changes.js';
import { type Domain, noteRanges } from './range-changes.js';

/** The service levels where more is better. Of freshness, less is. */
const AT_LEAST = /^(retention|re|availability|av|endoflife|el|endofsupport|es)$/;

export function noteRules(at: (name: string) => Note, before: readonly Rule[], after: readonly Rule[]): void {
  const [old, current] = [before, after].map((rules) => rules.filter(({ group }) => group !== 'service'));
  const { pairs, removed, added } = match(old ?? [], current ?? [], [
    (rule) => canonical([subjectOf(rule), rule.check, rule.blocking]),
    // All the checks of one Soda rule have its id.
    (rule) => rule.id && canonical([rule.id, subjectOf(rule)]),
    ({ id }) => id,
    (rule) => canonical([subjectOf(rule), rule.check]),
    (rule) => canonical([subjectOf(rule), rule.name]),
    (rule) => canonical(subjectOf(rule)),
    ({ name, check }) => `${name} ${check.kind}`,
  ]);
  for (const { name, check } of removed)
    at(name)((check.kind === 'text' ? harmless : breaking)('the rule was removed'));
  for (const { name, check } of added) at(name)((check.kind === 'text' ? harmless : tightened)('the rule was added'));
  for (const [from, to] of pairs) noteRule(at(to.name), from, to);
}

function noteRule(note: Note, before: Rule, after: Rule): void {
  const [from, to] = [before.check, after.check];
  if (from.kind === 'text') {
    if (canonical(from) !== canonical(to))
      note(to.kind === 'text' ? harmless('its text changed') : tightened('it is now checked'));
    return;
  }
  if (before.blocking !== after.blocking)
    note(after.blocking ? tightened('it now blocks') : breaking('it now only warns'));
  if (canonical(subjectOf(before)) !== canonical(subjectOf(after))) {
    note(breaking('what it measures was edited, which cannot be compared'));
    return;
  }
  if (from.kind === 'metric' && to.kind === 'metric') noteValues(note, from, to);
  noteLimits(note, from as Thresholds, to as Thresholds, domainOf(from));
}

/** What a rule measures: all of it but its names and the parts that are compared one by one. */
function subjectOf({ id: _id, name: _name, blocking: _blocking, check, inside, ...rule }: Rule): unknown {
  const { must: _must, should: _should, values: _values, ...rest } = check as Partial<MetricCheck>;
  // The type of a nested value is compared with its property.
  return [rule, inside?.steps, check.kind === 'sql' ? { ...rest, query: check.query.trim() } : rest];
}

function noteLimits(note: Note, before: Thresholds, after: Thresholds, domain: Domain): void {
  const noteLimit = (name: string, limit: Range | undefined, newLimit: Range | undefined): void => {
    const what = fromTo(name, limit && describeRange(limit), newLimit && describeRange(newLimit));
    noteRanges(note, what, limit ? [limit] : [], newLimit ? [newLimit] : [], domain);
  };
  if ([before, after].some(({ must, should }) => must && should)) {
    noteLimit('its fail limit', before.must, after.must);
    noteLimit('its warn limit', before.should, after.should);
  } else noteLimit('its limit', before.must ?? before.should, after.must ?? after.should);
}

function domainOf(check: Check): Domain {
  if (check.kind === 'failedRows') return 'counts';
  if (check.kind !== 'metric' || !/Count$|Values$/.test(check.metric)) return 'any';
  return check.percent ? 'amounts' : 'counts';
}

function noteValues(noteChange: Note, from: MetricCheck, to: MetricCheck): void {
  const [{ values: before, metric }, { values: after }] = [from, to];
  // Finding more bad values tightens only a rule that allows at most so many of them.
  const limits = [from, to].flatMap(({ must, should }) => [must ?? [], should ?? []].flat());
  const hasDirection = (metric === 'missingValues' || metric === 'invalidValues') && limits.every(isUpperLimit);
  const note: Note = (change) => noteChange(hasDirection ? change : breaking(change.what));
  if (before.validValues && after.validValues)
    noteList(note, 'validValues', before.validValues, after.validValues, true);
  else noteIncomparable(note, 'validValues', before.validValues?.join(', '), after.validValues?.join(', '));
  // What counts as missing is not checked for anything else.
  noteList(note, 'missingValues', before.missingValues ?? [], after.missingValues ?? [], metric !== 'missingValues');
  noteList(note, 'invalidValues', before.invalidValues ?? [], after.invalidValues ?? []);
  const ofInvalid = ['validPattern', 'invalidPattern', 'validFormat', 'invalidFormat'] as const;
  for (const name of ofInvalid) noteIncomparable(note, name, before[name], after[name]);
  const ofMissing = ['missingPattern', 'missingFormat'] as const;
  for (const name of ofMissing) {
    const isExcusing = metric !== 'missingValues' && before[name] !== after[name];
    const isRemoved = after[name] === undefined;
    if (isExcusing) note((isRemoved ? tightened : breaking)(fromTo(name, before[name], after[name])));
    else noteIncomparable(note, name, before[name], after[name]);
  }
  noteFlag(note, 'include null', before.includesNull, after.includesNull);
  const hasPattern = [before, after].every(
    (of) => (of.validPattern ?? of.invalidPattern ?? of.missingPattern) !== undefined,
  );
  if (hasPattern && before.nativePatterns !== after.nativePatterns) note(breaking("its pattern's dialect changed"));
  noteOtherKeys(note, before, after, [
    ...ofInvalid,
    ...ofMissing,
    ...(['validValues', 'missingValues', 'invalidValues', 'includesNull', 'nativePatterns'] as const),
    ...(['validMin', 'validMax', 'validMinLength', 'validMaxLength'] as const),
  ]);
  for (const size of ['', 'Length'] as const) {
    const [range = {}, newRange = {}] = [before, after].map(
      (of): Range => ({ min: of[`validMin${size}`], max: of[`validMax${size}`] }),
    );
    noteRanges(note, `its valid ${size ? 'lengths' : 'range'} changed`, [range], [newRange]);
  }
}

/** Of a count, which is never negative. */
function isUpperLimit({ min, max, minOpen, negated }: Range): boolean {
  const startsAtZero = min === undefined || (!minOpen && compareValues(min, '0') <= 0);
  return negated ? max === undefined : startsAtZero;
}

export function noteServiceLevels(at: (name: string) => Note, before: Odcs, after: Odcs): void {
  const [old = [], current = []] = [before, after].map(({ slaProperties = [], slaDefaultElement }) =>
    slaProperties.flatMap((level) =>
      (level.element ?? slaDefaultElement ?? '').split(',').map((element) => ({ ...level, element: element.trim() })),
    ),
  );
  const identityOf = ({ property, element }: OdcsServiceLevel): string =>
    `${isFreshness(property) || property.toLowerCase()} ${element}`;
  const { pairs, removed, added } = match(old, current, [
    (level) => `${identityOf(level)} ${valueWithUnit(level)}`,
    identityOf,
  ]);
  const on = ({ element }: OdcsServiceLevel): string => (element ? ` of ${element}` : '');
  for (const level of removed) at(level.property)(breaking(`the service level${on(level)} was removed`));
  for (const level of added) at(level.property)(harmless(`the service level${on(level)} was added`));
  for (const [from, to] of pairs.filter(([a, b]) => valueWithUnit(a) !== valueWithUnit(b))) {
    const [note, what] = [
      at(to.property),
      fromTo(`the service level${on(to)}`, valueWithUnit(from), valueWithUnit(to)),
    ];
    const [amount, newAmount] = [amountOf(from), amountOf(to)];
    if (isFreshness(to.property)) noteRanges(note, what, [{ max: amount }], [{ max: newAmount }]);
    else if (!AT_LEAST.test(to.property.toLowerCase()))
      note(harmless(what, 'annals cannot tell whether that is worse.'));
    else {
      const noteBetter: Note = (change) => note(change.breaking ? change : harmless(what));
      noteRanges(noteBetter, what, [{ min: amount }], [{ min: newAmount }]);
    }
  }
}

function valueWithUnit({ value, unit }: OdcsServiceLevel): string {
  return unit === undefined ? String(value) : `${value} ${unit}`;
}

/** A retention's `m` is months. */
function amountOf({ property, value, unit }: OdcsServiceLevel): string {
  const seconds = secondsOf(String(value), unit === 'm' && !isFreshness(property) ? 'mo' : unit);
  return seconds ?? String(value).replace(/\s*%$/, '');
}
