import type { YamlPath } from '../../files/yaml/yaml.js';
import type { ContractObject, Property, Rule, TypeOptions } from '../../project/contract.js';
import { formatProblem } from '../checks/formats.js';
import { compareValues } from '../ranges.js';
import { parseType, TEXTS } from '../types.js';
import { mapNumerals, type Report } from './document.js';
import { type NestedPart, nestedPartsOf, nestedRules, nestedTypeOf } from './nested-parts.js';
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
      ...properties.flatMap((property, n) => {
        const [column, at] = [physicalNameOf(property), [...path, 'properties', n]];
        const place = { column, name: column, steps: [], path: at };
        return [...rulesOf(property, at, column), ...nestedRules(property, place, rulesOf, report)];
      }),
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

function propertyOf(element: OdcsElement, path: YamlPath, document: Odcs, report: Report, isNested = false): Property {
  const { id, name = '', logicalType, physicalType, classification, logicalTypeOptions = {} } = element;
  const at = [...path, 'logicalTypeOptions'];
  const hasStrayOptions = logicalType === 'boolean' && Object.keys(logicalTypeOptions).length > 0;
  if (hasStrayOptions) report('error', at, 'A boolean has no options. Remove them.');
  const options = hasStrayOptions ? {} : (mapNumerals(logicalTypeOptions, String) as TypeOptions);
  if (options.pattern !== undefined) lintPattern(options.pattern, [...at, 'pattern'], report);
  const unchecked = options.format && formatProblem(options.format, logicalType, isNested);
  if (unchecked) report('uncheckable', [...at, 'format'], unchecked);
  for (const [lower, upper] of LOWER_AND_UPPER) {
    const [min, max] = [options[lower], options[upper]];
    const most = `${lower}${upper}`.includes('exclusive') ? -1 : 0;
    if (min !== undefined && max !== undefined && compareValues(min, max) > most) {
      report('error', [...at, lower], `No value fits ${lower} ${min} and ${upper} ${max}. Swap them, or correct one.`);
    }
  }
  lintRepeats(element.properties ?? [], [...path, 'properties'], report);
  const parts = nestedPartsOf(element, path, report);
  const read = (part: NestedPart): Property => nestedPropertyOf(part, document, report);
  const [items, keys, values] = ['items', 'keys', 'values'].map((wanted) => {
    const part = parts.find(({ step }) => step === wanted);
    return part && read(part);
  });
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
    items,
    keys,
    values,
    properties: parts.filter(({ step }) => typeof step === 'object').map(read),
  };
}

/** What its `physicalType` says of a JSON value is checked as a logical type and a length. */
function nestedPropertyOf({ element, path }: NestedPart, document: Odcs, report: Report): Property {
  const property = propertyOf(element, path, document, report, true);
  const { name, modifiers, isArray } = parseType(element.physicalType ?? '');
  const lengths = [TEXTS.includes(name) && !isArray ? modifiers[0]?.toString() : undefined, property.options.maxLength];
  const [maxLength] = lengths.filter((length) => length !== undefined).sort(compareValues);
  return { ...property, logicalType: nestedTypeOf(element), options: { ...property.options, maxLength } };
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
