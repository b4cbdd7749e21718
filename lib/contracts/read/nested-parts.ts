import type { YamlPath } from '../../files/yaml/yaml.js';
import type { LogicalType, NestedPlace, NestedStep, Rule } from '../../project/contract.js';
import { ZERO } from '../ranges.js';
import { isPostgresType, logicalTypeOf, parseType } from '../types.js';
import type { Report } from './document.js';
import { type OdcsElement, physicalNameOf } from './odcs.js';
import { propertyProblems } from './validate-odcs.js';

/** ODCS has no maps, so these custom properties hold what `items` would. */
export const MAP_PROPERTIES = { keys: 'mapKeys', values: 'mapValues' } as const;

/** The items, a field, or the keys or values of a map. */
export interface NestedPart {
  readonly step: NestedStep;
  readonly element: OdcsElement;
  readonly path: YamlPath;
}

export function nestedPartsOf(owner: OdcsElement, path: YamlPath, report?: Report): NestedPart[] {
  const { items, properties = [], customProperties = [] } = owner;
  const ofMap = (['keys', 'values'] as const).flatMap((step): NestedPart[] => {
    const index = customProperties.findIndex(({ property }) => property === MAP_PROPERTIES[step]);
    if (index < 0) return [];
    const [element, at] = [customProperties[index]?.value, [...path, 'customProperties', index, 'value']];
    const problems = propertyProblems(element, at);
    for (const problem of problems) report?.('error', problem.path, problem.text);
    return problems.length > 0 ? [] : [{ step, element: element as OdcsElement, path: at }];
  });
  return [
    ...(items ? [{ step: 'items' as const, element: items, path: [...path, 'items'] }] : []),
    ...properties.map((element, index) => ({
      step: { field: physicalNameOf(element) },
      element,
      path: [...path, 'properties', index],
    })),
    ...ofMap,
  ];
}

/** JSON has no physical types, so one of PostgreSQL stands for its logical type. */
export function nestedTypeOf({ logicalType, physicalType }: OdcsElement): LogicalType | undefined {
  if (logicalType !== undefined || physicalType === undefined) return logicalType;
  const type = parseType(physicalType);
  if (!isPostgresType(type) || type.name.startsWith('json')) return undefined;
  return logicalTypeOf({ base: physicalType, kind: type.isArray ? 'array' : 'plain' });
}

/** The rules of everything inside a column. `rulesOf` reads those of one element as if it were a column of that name. */
export function nestedRules(
  owner: OdcsElement,
  outer: Pick<NestedPlace, 'name' | 'steps'> & { readonly column: string; readonly path: YamlPath },
  rulesOf: (element: OdcsElement, path: YamlPath, name: string) => Rule[],
  report: Report,
): Rule[] {
  const { column } = outer;
  return nestedPartsOf(owner, outer.path).flatMap(({ step, element, path }) => {
    const name = outer.name + (step === 'items' ? '[]' : typeof step === 'object' ? `.${step.field}` : `{${step}}`);
    const inside = { name, steps: [...outer.steps, step], logicalType: nestedTypeOf(element) };
    const rules = rulesOf(element, path, name);
    const common = { group: 'quality', blocking: true } as const;
    if (element.unique) {
      const check = { kind: 'metric', metric: 'duplicateValues', columns: [name], values: {}, must: ZERO } as const;
      rules.push({ ...common, name: `${name}.unique`, check });
    }
    if (element.primaryKey) {
      const reason = `A primary key cannot be checked inside an object or an array. Make ${name} required and unique.`;
      report('uncheckable', [...path, 'primaryKey'], reason);
      rules.push({ ...common, name: `${name}.primaryKey`, check: { kind: 'unrunnable', reason } });
    }
    return [
      ...rules.map((rule) => ({ ...rule, column, inside })),
      ...nestedRules(element, { ...inside, column, path }, rulesOf, report),
    ];
  });
}
