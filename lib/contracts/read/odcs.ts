import type { LogicalType } from '../../project/contract.js';
import type { Mapping, Numeral } from './document.js';

/** The parts of a valid ODCS 3.1 document that annals reads. */
export interface Odcs extends Mapping {
  readonly apiVersion: string;
  readonly id: string;
  readonly version: string;
  readonly status: string;
  readonly name?: string;
  readonly team?: readonly Member[] | { readonly name?: string; readonly members?: readonly Member[] };
  readonly schema?: readonly OdcsElement[];
  readonly slaDefaultElement?: string;
  readonly slaProperties?: readonly OdcsServiceLevel[];
  readonly customProperties?: readonly CustomProperty[];
}

interface Member {
  readonly username: string;
  readonly dateOut?: string;
}

interface CustomProperty {
  readonly property: string;
  readonly value: unknown;
}

/** An object, a property, or an array's items, which need no name. */
export interface OdcsElement extends Mapping {
  readonly id?: string;
  readonly name: string;
  readonly physicalName?: string;
  readonly logicalType?: LogicalType;
  readonly physicalType?: string;
  readonly logicalTypeOptions?: Mapping;
  readonly required?: boolean;
  readonly unique?: boolean;
  readonly primaryKey?: boolean;
  readonly primaryKeyPosition?: Numeral;
  readonly classification?: string;
  readonly items?: OdcsElement;
  readonly properties?: readonly OdcsElement[];
  readonly quality?: readonly OdcsRule[];
  readonly relationships?: readonly { readonly from?: string | string[]; readonly to: string | string[] }[];
  readonly customProperties?: readonly CustomProperty[];
}

export interface OdcsRule extends Mapping {
  readonly id?: string;
  readonly name?: string;
  readonly description?: string;
  readonly type?: 'text' | 'library' | 'sql' | 'custom';
  readonly severity?: string;
  readonly unit?: string;
  readonly metric?: (typeof METRICS)[number];
  readonly arguments?: Mapping;
  readonly query?: string;
  readonly engine?: string;
  readonly implementation?: string | Mapping;
}

export interface OdcsServiceLevel {
  readonly id?: string;
  readonly property: string;
  readonly value: string | Numeral | boolean | null;
  readonly unit?: string;
  readonly element?: string;
}

export const METRICS = ['nullValues', 'missingValues', 'invalidValues', 'duplicateValues', 'rowCount'] as const;

export const OPERATORS = [
  'mustBe',
  'mustNotBe',
  'mustBeGreaterThan',
  'mustBeGreaterOrEqualTo',
  'mustBeLessThan',
  'mustBeLessOrEqualTo',
  'mustBeBetween',
  'mustNotBeBetween',
] as const;

export type Operator = (typeof OPERATORS)[number];

export function physicalNameOf({ physicalName, name }: OdcsElement): string {
  return physicalName ?? name;
}

/** By its name, or else by its physical one. */
export function elementNamed(elements: readonly OdcsElement[] | undefined, name: string): OdcsElement | undefined {
  return (
    elements?.find((element) => element.name === name) ?? elements?.find((element) => element.physicalName === name)
  );
}

/** The column that a rule means by a name, which need not be declared. */
export function columnOf(object: OdcsElement, name: string): string {
  const property = elementNamed(object.properties, name);
  return property ? physicalNameOf(property) : name;
}
