import { didYouMean } from '../../files/text/suggest.js';
import type { Rule } from '../../project/contract.js';
import type { Report } from './document.js';
import { secondsOf } from './durations.js';
import { columnOf, elementNamed, type Odcs, type OdcsElement, physicalNameOf } from './odcs.js';
import type { RuleLocation } from './rule-location.js';

/** The contract being read, and its neighbours by their paths from it. */
export interface ReferenceScope {
  readonly document: Odcs;
  readonly neighbour: (file: string) => Odcs | undefined;
}

type Resolved =
  | { readonly object: OdcsElement; readonly column: string }
  | { readonly problem: string; readonly isUndeclaredObject?: boolean };

const FRESHNESS = /^(latency|ly|freshness)$/i;

export function relationshipRule(
  { from, to }: NonNullable<OdcsElement['relationships']>[number],
  { object, column, path, report }: RuleLocation,
  scope: ReferenceScope,
): Rule {
  const targets = [to].flat();
  const parents = targets.map((reference) => resolve(reference, scope));
  const children =
    column === undefined ? [from ?? []].flat().map((reference) => resolve(reference, scope)) : [{ object, column }];
  const [columns, parentColumns] = [children, parents].map((ends) =>
    ends.flatMap((end) => ('column' in end ? end.column : [])),
  );
  const rule = {
    name: `${columns?.join(', ')} → ${targets.join(', ')}`,
    group: 'relationship',
    column,
    blocking: true,
  } as const;
  const refuse = (reason: string, severity: Parameters<Report>[0] = 'error'): Rule => {
    report(severity, path, reason);
    return { ...rule, check: { kind: 'unrunnable', reason } };
  };

  const remote = targets.find((reference) => /^https?:/.test(reference));
  if (remote)
    return refuse(`${remote} is never fetched. Put that contract in contracts/ and name its file.`, 'uncheckable');
  const dangling = [...children, ...parents].find((end) => 'problem' in end);
  // The standard's own example refers to an object that it does not declare.
  if (dangling)
    return refuse(dangling.problem, dangling.isUndeclaredObject && parents.includes(dangling) ? 'warning' : 'error');
  if (children.length !== parents.length) {
    return refuse(
      `The relationship has ${children.length} columns on this side and ${parents.length} in "to". Pair them.`,
    );
  }
  if (children.some((end) => 'object' in end && end.object !== object)) {
    return refuse(`"from" must name properties of ${object.name}. Move the relationship to its object.`);
  }
  const [table, another] = new Set(parents.flatMap((end) => ('object' in end ? physicalNameOf(end.object) : [])));
  if (table === undefined || another !== undefined) return refuse('"to" must name properties of one object.');
  return {
    ...rule,
    check: { kind: 'reference', columns: columns ?? [], parent: { table, columns: parentColumns ?? [] } },
  };
}

function resolve(reference: string, { document, neighbour }: ReferenceScope): Resolved {
  const [, file, inner = ''] = /^(?:(.*)#)?\/?(.*)$/s.exec(reference) ?? [];
  const contract = file === undefined ? document : /^https?:/.test(file) ? undefined : neighbour(file);
  if (!contract)
    return { problem: `${reference} leads nowhere: ${file} is no valid contract, seen from this file's folder.` };
  const objects = contract.schema ?? [];
  const [isById, objectId, propertyId] = /^schema\/([^/]+)\/properties\/([^/]+)$/.exec(inner) ?? [];
  const [objectName = '', propertyName = ''] = isById ? [objectId, propertyId] : inner.split('.');
  const find = (elements: readonly OdcsElement[] | undefined, name: string): OdcsElement | undefined =>
    isById ? elements?.find(({ id }) => id === name) : elementNamed(elements, name);
  const object = find(objects, objectName);
  const property = find(object?.properties, propertyName);
  if (object && property) return { object, column: physicalNameOf(property) };
  const [kind, name, known] = object ? ['property', propertyName, object.properties] : ['object', objectName, objects];
  const hint = didYouMean(
    name,
    (known ?? []).flatMap((element) => (isById ? (element.id ?? []) : element.name)),
  );
  return {
    problem: `${reference} leads nowhere: no ${kind} has the ${isById ? 'id' : 'name'} ${name}.${hint || ' Declare it.'}`,
    isUndeclaredObject: !object && !hint,
  };
}

export function isFreshness(property: string): boolean {
  return FRESHNESS.test(property);
}

/** Each service level as a rule of the object that it names, or else of the first. */
export function serviceRules(scope: ReferenceScope, report: Report): [OdcsElement | undefined, Rule][] {
  const { schema: objects = [], slaProperties = [], slaDefaultElement } = scope.document;
  return slaProperties.flatMap(({ id, property, value, unit, element = slaDefaultElement }, index) => {
    const path = ['slaProperties', index];
    const rule = { id, name: id ?? property, group: 'service', blocking: true } as const;
    const level = [value, unit].filter((part) => part !== undefined).join(' ');
    const seconds = secondsOf(String(value), unit);
    if (isFreshness(property) && seconds === undefined) {
      report(
        'error',
        [...path, 'value'],
        `"${level}" is no duration. Give a unit (s, min, h, d, y), or write it as PT4H.`,
      );
    }
    const names = isFreshness(property) ? (element ?? '').split(',') : [element ?? ''];
    return names.map((name): [OdcsElement | undefined, Rule] => {
      const found = resolveElement(name.trim(), scope);
      const owner = 'object' in found ? found.object : objects[0];
      if (!isFreshness(property))
        return [owner, { ...rule, check: { kind: 'text', text: `${level} is not checked.` } }];
      if ('problem' in found) {
        // The standard's own examples name an object that they do not declare.
        report(found.isUndeclaredObject ? 'warning' : 'uncheckable', [...path, 'element'], found.problem);
        return [owner, { ...rule, check: { kind: 'unrunnable', reason: found.problem } }];
      }
      const { column } = found;
      const check = {
        kind: 'metric',
        metric: 'freshness',
        columns: [column],
        values: {},
        must: { max: seconds },
      } as const;
      return [owner, { ...rule, name: id ?? `${column}.${property}`, column, check }];
    });
  });
}

function resolveElement(element: string, scope: ReferenceScope): Resolved {
  if (/^\/?schema\//.test(element)) return resolve(element, scope);
  const objects = scope.document.schema ?? [];
  const dot = element.lastIndexOf('.');
  const object =
    dot < 0 ? (objects.length === 1 ? objects[0] : undefined) : elementNamed(objects, element.slice(0, dot));
  if (object && element) return { object, column: columnOf(object, element.slice(dot + 1)) };
  const cause = element ? `${element} names no object of the contract` : 'it has no element';
  const names = objects.map(({ name }) => name);
  const hint = dot < 0 ? '' : didYouMean(element.slice(0, dot), names);
  return {
    problem: `The freshness cannot be checked: ${cause}.${hint || ' Write element: object.property.'}`,
    isUndeclaredObject: dot >= 0 && !hint,
  };
}
