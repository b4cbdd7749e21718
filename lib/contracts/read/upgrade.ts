import { logicalTypeOf } from '../types.js';
import { isMapping, listOf, type Mapping, mappingOf, Numeral } from './document.js';
import { OPERATORS } from './odcs.js';

const BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;

export function isOdcs30(document: Mapping): boolean {
  return /^v3\.0\.\d$/.test(String(document.apiVersion));
}

/** Rewrites, in place, what ODCS 3.0 spelt otherwise. Gives the changes, each said once. */
export function upgrade(document: Mapping): string[] {
  const changes = new Set<string>();
  for (const element of elementsOf(document)) {
    const { isNullable, isUnique } = element;
    if (typeof isNullable === 'boolean') changes.add(replace(element, 'isNullable', 'required', !isNullable));
    if (typeof isUnique === 'boolean') changes.add(replace(element, 'isUnique', 'unique', isUnique));

    const options = mappingOf(element.logicalTypeOptions);
    for (const [exclusive, inclusive] of BOUNDS) {
      if (typeof options[exclusive] !== 'boolean' || (options[exclusive] && !(inclusive in options))) continue;
      if (options[exclusive]) {
        options[exclusive] = options[inclusive];
        delete options[inclusive];
      } else delete options[exclusive];
      changes.add(`${exclusive} holds the bound itself`);
    }

    for (const rule of listOf(element.quality).filter(isMapping)) {
      if (typeof rule.rule !== 'string' || 'metric' in rule) continue;
      const metric = { duplicateCount: 'duplicateValues', validValues: 'invalidValues' }[rule.rule];
      if (rule.rule === 'validValues') {
        if ('validValues' in rule) rule.arguments = { ...mappingOf(rule.arguments), validValues: rule.validValues };
        delete rule.validValues;
        if (!OPERATORS.some((operator) => operator in rule)) rule.mustBe = new Numeral('0');
      }
      if (typeof metric === 'string') changes.add(`${rule.rule} is ${metric}`);
      changes.add(replace(rule, 'rule', 'metric', typeof metric === 'string' ? metric : rule.rule));
    }
  }
  return [...changes];
}

/** For a file that is to say v3.1.0, where `date` no longer covers times. Gives the names of those left in doubt. */
export function retypeDates(document: Mapping): string[] {
  const dates = elementsOf(document).filter(({ logicalType }) => logicalType === 'date');
  return dates.flatMap((element) => {
    const found = logicalTypeOf({ base: String(element.physicalType), kind: 'plain' });
    if (found === 'timestamp' || found === 'time') element.logicalType = found;
    return found === 'date' || element.logicalType !== 'date' ? [] : String(element.name);
  });
}

function elementsOf(owner: Mapping): Mapping[] {
  const parts = [...listOf(owner.schema), ...listOf(owner.properties), owner.items].filter(isMapping);
  return parts.flatMap((part) => [part, ...elementsOf(part)]);
}

function replace(owner: Mapping, old: string, key: string, value: unknown): string {
  delete owner[old];
  owner[key] ??= value;
  return `${old} is ${key}`;
}
