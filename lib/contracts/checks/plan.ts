/**
 * Compiles a contract's rules for one table. Each rule asks for measurements, which `scans.ts` gathers into few
 * queries, and gets a query that turns them into a verdict. `program.ts` wraps the plan in PL/pgSQL.
 */
import { describeRelation, sql } from '../../database/sql.js';
import type { Property, Rule } from '../../project/contract.js';
import { ZERO } from '../ranges.js';
import type { ContractReport, RuleResult } from '../report.js';
import type { CheckedTable, CheckOptions } from './checked-table.js';
import { rowConstraintsOf } from './constraints.js';
import {
  columnNamed,
  countViolations,
  measureFailedRows,
  measureMetric,
  measureOrphans,
  measureQuery,
  measureRowCountDifference,
  type RuleContext,
} from './measurements.js';
import { withNestedColumn } from './nested-values.js';
import { namesColumn } from './placeholders.js';
import { Measures, type Scan } from './scans.js';
import { checkStructure, hasLogicalType, schemaViolations } from './structure.js';
import { CannotRun } from './values.js';
import { type PlannedRule, planMeasuredRule } from './verdict.js';

export interface CheckPlan {
  readonly head: Pick<ContractReport, 'contract' | 'version' | 'object' | 'relation' | 'columns'>;
  readonly scans: readonly Scan[];
  readonly rules: readonly PlannedRule[];
  /** The measure of all rows, if there is a scan that can count them. */
  readonly rowCount: string | undefined;
}

type PlannedResult = PlannedRule['result'];

export function planChecks(checked: CheckedTable, { clock, groups, extraRules = [] }: CheckOptions): CheckPlan {
  const { contract, object, relation, columns } = checked;
  const measures = new Measures(checked);
  const context: RuleContext = {
    checked,
    measures,
    clock: clock === undefined ? sql`now()` : sql`${clock}::timestamptz`,
  };
  const wants = (group: RuleResult['group']): boolean => groups?.includes(group) ?? true;
  const ofTable = { rule: 'table', group: 'structure', check: 'table', blocking: true } as const;
  const structure: RuleResult[] = columns
    ? checkStructure(checked, columns).filter(() => wants('structure'))
    : [{ ...ofTable, outcome: 'fail', message: `${describeRelation(relation)} does not exist.` }];

  const rules: PlannedRule[] = [
    ...structure.map((result) => ({ result })),
    ...(wants('constraint') ? planConstraints(context) : []),
    ...[...object.rules, ...extraRules].filter(({ group }) => wants(group)).map((rule) => planRule(context, rule)),
  ];
  if (!groups && rules.every(({ result }) => result.outcome === 'info' || result.check === 'declared')) {
    const message = 'There is nothing to check. Give the object properties or quality rules.';
    rules.push({ result: { ...ofTable, rule: 'checks', group: 'quality', outcome: 'error', message } });
  }
  const rowCount = measures.isEmpty ? undefined : measures.count(sql`true`);
  const head = { contract: contract.id, version: contract.version, object: object.name, relation };
  return {
    head: { ...head, columns: (columns ?? []).map(({ name, type }) => ({ name, type })) },
    scans: measures.scans(),
    rules,
    rowCount,
  };
}

function planConstraints(context: RuleContext): PlannedRule[] {
  const { properties, primaryKey } = context.checked.object;
  const repeats = (result: Pick<PlannedResult, 'rule' | 'check' | 'column'>, columns: readonly string[]): PlannedRule =>
    planOrReportError({ ...result, group: 'constraint', blocking: true }, (planned) =>
      planMeasuredRule(
        planned,
        measureMetric(context, { kind: 'metric', metric: 'duplicateValues', columns, values: {}, must: ZERO }),
      ),
    );
  return [
    ...properties.flatMap((property) => {
      const { column, unique } = property;
      const isUnique = unique ? [repeats({ rule: `${column}.unique`, check: 'unique', column }, [column])] : [];
      return [...planRowConstraints(context, property), ...isUnique];
    }),
    ...(primaryKey.length > 0 ? [repeats({ rule: 'primaryKey', check: 'primaryKey' }, primaryKey)] : []),
  ];
}

function planRowConstraints(context: RuleContext, property: Property): PlannedRule[] {
  const { column } = property;
  const found = context.checked.columns?.find(({ name }) => name === column);
  return rowConstraintsOf(context.checked.object, property, found).map(
    ({ rule, check, expected, isViolated, anyType }) =>
      planOrReportError({ rule, group: 'constraint', check, column, blocking: true }, (planned) => {
        const value = columnNamed(context, column);
        if (!anyType && !hasLogicalType(property, value.type)) {
          throw new CannotRun(`Not run, because ${column} has the wrong type.`);
        }
        const what = `The number of rows where ${rule.slice(0, rule.lastIndexOf('.'))} is not ${expected}`;
        return planMeasuredRule(planned, {
          what,
          must: ZERO,
          ...countViolations(context, isViolated(value), [column]),
        });
      }),
  );
}

function planRule(shared: RuleContext, rule: Rule): PlannedRule {
  const { name, group, column, blocking, check } = rule;
  const { columns } = shared.checked;
  return planOrReportError(
    { rule: name, group, check: check.kind === 'metric' ? check.metric : check.kind, column, blocking },
    (planned) => {
      if (check.kind === 'text') return { result: { ...planned, outcome: 'info', message: check.text } };
      if (check.kind === 'unrunnable') throw new CannotRun(check.reason);
      if (!columns) throw new CannotRun('Not run, because the table is missing.');
      const context = contextOf(shared, rule);
      switch (check.kind) {
        case 'metric': {
          const measurement = measureMetric(context, check);
          return planMeasuredRule(
            planned,
            measurement.ifNull && !blocking
              ? { ...measurement, ifNull: { ...measurement.ifNull, outcome: 'warn' } }
              : measurement,
          );
        }
        case 'sql':
          return planMeasuredRule(planned, measureQuery(context, check));
        case 'failedRows':
          return planMeasuredRule(planned, measureFailedRows(context, check));
        case 'reference':
          return planMeasuredRule(planned, measureOrphans(context, check));
        case 'sameRowCount':
          return planMeasuredRule(planned, measureRowCountDifference(context, check));
        case 'schema': {
          const violations = schemaViolations(check, columns);
          const broken = { outcome: blocking ? 'fail' : 'warn', message: `${violations.join('; ')}.` } as const;
          const verdict = violations.length > 0 ? broken : ({ outcome: 'pass' } as const);
          return { result: { ...planned, ...verdict, expected: '= 0', value: String(violations.length) } };
        }
      }
    },
  );
}

/** A rule inside a column sees one row for each value there. A query that does not name the value sees the table. */
function contextOf(shared: RuleContext, { column, inside, check }: Rule): RuleContext {
  const outer = column === undefined ? undefined : columnNamed(shared, column);
  const query = 'query' in check ? check.query : undefined;
  if (!outer || !inside || (query !== undefined && !namesColumn(query))) return { ...shared, column };
  const checked = withNestedColumn(shared.checked, outer, inside);
  return { ...shared, checked, whole: shared.checked, measures: shared.measures.of(checked), column: inside.name };
}

function planOrReportError(planned: PlannedResult, plan: (planned: PlannedResult) => PlannedRule): PlannedRule {
  try {
    return plan(planned);
  } catch (error) {
    if (!(error instanceof CannotRun)) throw error;
    return { result: { ...planned, outcome: 'error', message: error.message } };
  }
}
