import type { Check, MetricCheck, Range, Rule } from '../../project/contract.js';
import { describeRange } from '../ranges.js';
import { canonical } from '../read/document.js';
import { secondsOf } from '../read/durations.js';
import type { Odcs, OdcsServiceLevel } from '../read/odcs.js';
import { isFreshness } from '../read/references.js';
import { breaking, fromTo, harmless, match, type Note, tightened } from './change.js';
import { noteIncomparable, noteList } from './property-changes.js';
import { type Domain, noteRanges } from './range-changes.js';

/** The service levels where more is better. Of freshness, less is. */
const AT_LEAST = /^(retention|re|availability|av|endoflife|el|endofsupport|es)$/;

export function noteRules(at: (name: string) => Note, before: readonly Rule[], after: readonly Rule[]): void {
  const [old, current] = [before, after].map((rules) => rules.filter(({ group }) => group !== 'service'));
  const { pairs, removed, added } = match(old ?? [], current ?? [], [
    ({ id }) => id,
    ({ check, column }) => canonical([column, check]),
    ({ name, check }) => `${name} ${check.kind}`,
    ({ check, column }) => canonical([column, incomparablePartOf(check)]),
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
  if (canonical([before.column, incomparablePartOf(from)]) !== canonical([after.column, incomparablePartOf(to)])) {
    note(breaking('what it measures was edited, which cannot be compared'));
    return;
  }
  if (from.kind === 'metric' && to.kind === 'metric') noteValues(note, from, to);
  const [limit, newLimit] = [limitOf(from), limitOf(to)];
  if (limit && newLimit) {
    noteRanges(
      note,
      fromTo('its limit', describeRange(limit), describeRange(newLimit)),
      [limit],
      [newLimit],
      domainOf(from),
    );
  }
}

/** A check without its thresholds and value tests, which are the only parts that can be compared. */
function incomparablePartOf(check: Check): unknown {
  const { must: _must, should: _should, values: _values, ...rest } = check as Partial<MetricCheck>;
  return check.kind === 'sql' ? check.query.trim() : rest;
}

function limitOf(check: Check): Range | undefined {
  const { must, should } = check as Partial<MetricCheck>;
  return must ?? should;
}

function domainOf(check: Check): Domain {
  if (check.kind === 'failedRows') return 'counts';
  if (check.kind !== 'metric' || !/Count$|Values$/.test(check.metric)) return 'any';
  return check.percent ? 'amounts' : 'counts';
}

function noteValues(note: Note, { values: before, metric }: MetricCheck, { values: after }: MetricCheck): void {
  if (before.validValues && after.validValues)
    noteList(note, 'validValues', before.validValues, after.validValues, true);
  else noteIncomparable(note, 'validValues', before.validValues?.join(', '), after.validValues?.join(', '));
  // What counts as missing is not checked for anything else.
  noteList(note, 'missingValues', before.missingValues ?? [], after.missingValues ?? [], metric !== 'missingValues');
  noteList(note, 'invalidValues', before.invalidValues ?? [], after.invalidValues ?? []);
  for (const name of ['validPattern', 'invalidPattern', 'missingPattern'] as const)
    noteIncomparable(note, name, before[name], after[name]);
  for (const size of ['', 'Length'] as const) {
    const [from = {}, to = {}] = [before, after].map(
      (of): Range => ({ min: of[`validMin${size}`], max: of[`validMax${size}`] }),
    );
    noteRanges(note, `its valid ${size ? 'lengths' : 'range'} changed`, [from], [to]);
  }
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
