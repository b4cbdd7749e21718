import { didYouMean } from '../../files/text/suggest.js';
import type { Property, SchemaCheck } from '../../project/contract.js';
import type { RuleResult } from '../report.js';
import { accepts, compareTypes, hasZone, isPostgresType, logicalTypeOf, parseType, plainName } from '../types.js';
import { wildcardPattern } from '../wildcards.js';
import type { CheckedTable } from './checked-table.js';
import type { ResolvedType, TableColumn } from './columns.js';

type Verdict = Pick<RuleResult, 'outcome' | 'message'>;

const PASS: Verdict = { outcome: 'pass' };

/** One result for each declared column, and one for each that is not declared. */
export function checkStructure(
  { object, tolerated = [] }: CheckedTable,
  columns: readonly TableColumn[],
): RuleResult[] {
  const declared = new Set([...object.properties.map(({ column }) => column), ...tolerated]);
  const undeclared = columns.filter(({ name }) => !declared.has(name));
  const result = (column: string, check: string, rest: Verdict & Partial<RuleResult>): RuleResult => ({
    rule: `${column}.${check}`,
    group: 'structure',
    check,
    column,
    blocking: rest.outcome !== 'warn',
    ...rest,
  });
  return [
    ...object.properties.map((property) => {
      const column = columns.find(({ name }) => name === property.column);
      const expected = property.physicalType ?? property.logicalType;
      if (column)
        return result(column.name, 'type', { ...typeVerdict(property, column), expected, value: column.type });
      const hint = didYouMean(
        property.column,
        undeclared.map(({ name }) => name),
      );
      return result(property.column, 'present', { outcome: 'fail', message: `The column is missing.${hint}` });
    }),
    ...undeclared.map(({ name }) =>
      result(name, 'declared', {
        outcome: object.strict ? 'fail' : 'warn',
        message: 'The contract lacks this column.',
      }),
    ),
  ];
}

export function hasLogicalType({ logicalType, anyTime, options }: Property, type: ResolvedType): boolean {
  if (logicalType === undefined || (anyTime && /^time/.test(logicalTypeOf(type) ?? ''))) return true;
  return accepts(logicalType, type) && (options.timezone ?? hasZone(plainName(type))) === hasZone(plainName(type));
}

function typeVerdict(property: Property, column: Omit<TableColumn, 'name'>): Verdict {
  const { logicalType, physicalType, options, items } = property;
  const differs = (outcome: Verdict['outcome'], promised: string | undefined): Verdict => ({
    outcome,
    message: `The type is ${column.type}, and the contract says ${promised}.`,
  });
  if (!hasLogicalType(property, column)) {
    const zone = options.timezone === undefined ? '' : ` ${options.timezone ? 'with' : 'without'} time zone`;
    return differs('fail', `${logicalType}${zone}`);
  }
  const ofItems = items && column.element ? typeVerdict(items, { ...column.element, type: column.element.base }) : PASS;
  const asItems = ofItems.message ? { ...ofItems, message: ofItems.message.replace('type', "items' type") } : PASS;
  if (physicalType === undefined || ofItems.outcome === 'fail') return asItems;

  const declared = parseType(physicalType);
  const likeness = [column.type, column.base].map((type) => compareTypes(declared, parseType(type)));
  if (likeness.includes('same')) return asItems;
  if (likeness.includes('zone')) return differs('warn', physicalType);
  if (isPostgresType(declared)) return differs('fail', physicalType);
  const checked = logicalType ? 'only logicalType was checked' : 'the type was not checked';
  return { outcome: 'warn', message: `${physicalType} is no type of PostgreSQL, so ${checked}.` };
}

/** What breaks Soda's `schema` check. */
export function schemaViolations(check: SchemaCheck, columns: readonly TableColumn[]): string[] {
  const names = columns.map(({ name }) => name);
  const forbidden = check.forbidden.map((pattern) => wildcardPattern(pattern));
  return [
    ...check.required.filter((name) => !names.includes(name)).map((name) => `${name} is missing`),
    ...names.filter((name) => forbidden.some((pattern) => pattern.test(name))).map((name) => `${name} is forbidden`),
    ...check.types.flatMap(([name, type]) => {
      const column = columns[names.indexOf(name)];
      if (!column) return `${name} is missing`;
      const isSame = [column.type, column.base].some((own) => compareTypes(parseType(type), parseType(own)) === 'same');
      return isSame ? [] : `${name} is ${column.type}, not ${type}`;
    }),
    ...check.positions
      .filter(([name, position]) => names[Number(position)] !== name)
      .map(([name, position]) => `${name} is not at index ${position}`),
  ];
}
