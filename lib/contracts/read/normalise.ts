import type { YamlPath } from '../../files/yaml/yaml.js';
import type { ContractObject, Property, Rule, TypeOptions } from '../../project/contract.js';
import { compareValues } from '../ranges.js';
import { mapNumerals, type Report } from './document.js';
import { type Odcs, type OdcsElement, physicalNameOf } from './odcs.js';
import { lintPattern, qualityRules } from './quality.js';
import { type ReferenceScope, relationshipRule, serviceRules } from './references.js';
import { isOdcs30 } from './upgrade.js';

const LOWER_AND_UPPER = [
  ['minimum', 'maximum'],
  ['minimum', 'exclusiveMaximum'],
  ['exclusiveMinimum', 'maximum'],
  ['exclusiveMinimum', 'exclusiveMaximum'],
  ['minLength', 'maxLength'],
  ['minItems', 'maxItems'],
  ['minProperties', 'maxProperties'],
] as const;

/** The objects of a valid document. What the standard admits, but cannot mean anything, is reported on the way. */
export function objectsOf(scope: ReferenceScope, report: Report): ContractObject[] {
  const { document } = scope;
  const { schema = [] } = document;
  if (schema.length === 0)
    report('warning', ['schema'], 'The contract has no objects, so it checks nothing. Add one under schema.');
  lintRepeats(schema, ['schema'], report);
  const services = serviceRules(scope, report);
  return schema.map((object, index) => {
    const path = ['schema', index];
    const properties = object.properties ?? [];
    const rulesOf = (owner: OdcsElement, at: YamlPath, column?: string): Rule[] => [
      ...(owner.quality ?? []).flatMap((rule, n) =>
        qualityRules(rule, { object, column, path: [...at, 'quality', n], report }),
      ),
      ...(owner.relationships ?? []).map((link, n) =>
        relationshipRule(link, { object, column, path: [...at, 'relationships', n], report }, scope),
      ),
    ];
    const rules = [
      ...properties.flatMap((property, n) => [
        ...rulesOf(property, [...path, 'properties', n], physicalNameOf(property)),
        ...nestedRules(property, physicalNameOf(property), [...path, 'properties', n], report),
      ]),
      ...rulesOf(object, path),
      ...services.flatMap(([owner, rule]) => (owner === object ? rule : [])),
    ];
    const position = ({ primaryKeyPosition }: OdcsElement): number =>
      Number(primaryKeyPosition?.text ?? -1) < 0 ? Number.MAX_SAFE_INTEGER : Number(primaryKeyPosition?.text);
    const key = properties.filter(({ primaryKey }) => primaryKey).sort((a, b) => position(a) - position(b));
    return {
      id: object.id,
      name: object.name,
      table: physicalNameOf(object),
      strict: [object, document].some((owner) =>
        owner.customProperties?.some(({ property, value }) => property === 'strict' && String(value) === 'true'),
      ),
      properties: propertiesOf(object, path, document, report),
      primaryKey: key.map(physicalNameOf),
      rules: withDistinctNames(rules),
    };
  });
}

export function withDistinctNames(rules: readonly Rule[]): Rule[] {
  const seen = new Map<string, number>();
  return rules.map((rule) => {
    const count = (seen.get(rule.name) ?? 0) + 1;
    seen.set(rule.name, count);
    return count === 1 ? rule : { ...rule, name: `${rule.name} #${count}` };
  });
}

function propertiesOf({ properties = [] }: OdcsElement, path: YamlPath, document: Odcs, report: Report): Property[] {
  lintRepeats(properties, [...path, 'properties'], report);
  return properties.map((property, index) => propertyOf(property, [...path, 'properties', index], document, report));
}

function propertyOf(element: OdcsElement, path: YamlPath, document: Odcs, report: Report): Property {
  const { id, name = '', logicalType, physicalType, classification, items, logicalTypeOptions = {} } = element;
  const at = [...path, 'logicalTypeOptions'];
  const hasStrayOptions = logicalType === 'boolean' && Object.keys(logicalTypeOptions).length > 0;
  if (hasStrayOptions) report('error', at, 'A boolean has no options. Remove them.');
  const options = hasStrayOptions ? {} : (mapNumerals(logicalTypeOptions, String) as TypeOptions);
  if (options.pattern !== undefined) lintPattern(options.pattern, [...at, 'pattern'], report);
  for (const [lower, upper] of LOWER_AND_UPPER) {
    const [min, max] = [options[lower], options[upper]];
    const most = `${lower}${upper}`.includes('exclusive') ? -1 : 0;
    if (min !== undefined && max !== undefined && compareValues(min, max) > most) {
      report('error', [...at, lower], `No value fits ${lower} ${min} and ${upper} ${max}. Swap them, or correct one.`);
    }
  }
  return {
    id,
    name,
    column: element.physicalName ?? name,
    logicalType,
    physicalType,
    anyTime: (logicalType === 'date' && isOdcs30(document)) || undefined,
    required: element.required ?? false,
    unique: element.unique ?? false,
    classification,
    options,
    items: items && propertyOf(items, [...path, 'items'], document, report),
    properties: propertiesOf(element, path, document, report),
  };
}

/** Inside an object or an array only types, `required` and options can be checked. */
function nestedRules({ items, properties = [] }: OdcsElement, column: string, path: YamlPath, report: Report): Rule[] {
  const parts = [
    ...(items ? [{ part: items, name: `${column}[]`, at: [...path, 'items'] }] : []),
    ...properties.map((part, n) => ({ part, name: `${column}.${part.name}`, at: [...path, 'properties', n] })),
  ];
  return parts.flatMap(({ part, name, at }) => {
    const checks = {
      quality: part.quality?.some(({ type }) => type !== 'text'),
      relationships: part.relationships?.length,
      unique: part.unique,
    };
    const own = Object.entries(checks).flatMap(([key, isGiven]): Rule[] => {
      if (!isGiven) return [];
      const reason = `${key} cannot be checked inside an object or an array. Write a SQL rule for ${name}.`;
      report('warning', [...at, key], reason);
      return [{ name: `${name}.${key}`, group: 'quality', blocking: true, check: { kind: 'unrunnable', reason } }];
    });
    return [...own, ...nestedRules(part, name, at, report)];
  });
}

function lintRepeats(elements: readonly OdcsElement[], path: YamlPath, report: Report): void {
  const seen = new Set<string>();
  elements.forEach((element, index) => {
    const labels = [
      `name ${element.name}`,
      `physical name ${physicalNameOf(element)}`,
      element.id && `id ${element.id}`,
    ];
    const repeated = labels.find((label) => label && seen.has(label));
    if (repeated) report('error', [...path, index], `The ${repeated} is used twice. Rename or remove one.`);
    for (const label of labels) if (label) seen.add(label);
  });
}
