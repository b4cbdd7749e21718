import { describeRelation, sql } from '../../database/sql.js';
import type { Property, Rule } from '../../project/contract.js';
import { ZERO } from '../ranges.js';
import type { ContractReport, RuleResult } from '../report.js';
import type { CheckedTable, CheckOptions } from './checked-table.js';
import { demandsOf } from './constraints.js';
import {
  type Bench,
  columnNamed,
  failedRowsGauge,
  metricGauge,
  offenders,
  referenceGauge,
  sqlGauge,
} from './gauges.js';
import { judged, type PlannedRule } from './judge.js';
import { Measures, type Scan } from './scans.js';
import { checkStructure, hasLogicalType, schemaOffences } from './structure.js';
import { CannotRun } from './values.js';

export interface CheckPlan {
  readonly head: Pick<ContractReport, 'contract' | 'version' | 'object' | 'relation' | 'columns'>;
  readonly scans: readonly Scan[];
  readonly rules: readonly PlannedRule[];
  /** The measure of all rows, where a scan counts them in passing. */
  readonly rowCount: string | undefined;
}

type Named = PlannedRule['result'];

export function planChecks(subject: CheckedTable, { clock, groups, extraRules = [] }: CheckOptions): CheckPlan {
  const { contract, object, relation, columns } = subject;
  const measures = new Measures(subject);
  const bench: Bench = { subject, measures, clock: clock === undefined ? sql`now()` : sql`${clock}::timestamptz` };
  const wants = (group: RuleResult['group']): boolean => groups?.includes(group) ?? true;
  const ofTable = { rule: 'table', group: 'structure', check: 'table', blocking: true } as const;
  const structure: RuleResult[] = columns
    ? checkStructure(subject, columns).filter(() => wants('structure'))
    : [{ ...ofTable, outcome: 'fail', message: `${describeRelation(relation)} does not exist.` }];

  const rules: PlannedRule[] = [
    ...structure.map((result) => ({ result })),
    ...(wants('constraint') ? planConstraints(bench) : []),
    ...[...object.rules, ...extraRules].filter(({ group }) => wants(group)).map((rule) => planRule(bench, rule)),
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

function planConstraints(bench: Bench): PlannedRule[] {
  const { properties, primaryKey } = bench.subject.object;
  const repeats = (result: Pick<Named, 'rule' | 'check' | 'column'>, columns: readonly string[]): PlannedRule =>
    attempt({ ...result, group: 'constraint', blocking: true }, (named) =>
      judged(named, metricGauge(bench, { kind: 'metric', metric: 'duplicateValues', columns, values: {}, must: ZERO })),
    );
  return [
    ...properties.flatMap((property) => {
      const { column, unique } = property;
      const isUnique = unique ? [repeats({ rule: `${column}.unique`, check: 'unique', column }, [column])] : [];
      return [...planDemands(bench, property), ...isUnique];
    }),
    ...(primaryKey.length > 0 ? [repeats({ rule: 'primaryKey', check: 'primaryKey' }, primaryKey)] : []),
  ];
}

function planDemands(bench: Bench, property: Property): PlannedRule[] {
  const { column } = property;
  const found = bench.subject.columns?.find(({ name }) => name === column);
  return demandsOf(bench.subject.object, property, found).map(({ rule, check, expected, offends, anyType }) =>
    attempt({ rule, group: 'constraint', check, column, blocking: true }, (named) => {
      if (!offends)
        return { result: { ...named, outcome: 'info', message: `Whether it is ${expected} is not checked.` } };
      const value = columnNamed(bench, column);
      if (!anyType && !hasLogicalType(property, value.type)) {
        throw new CannotRun(`Not run, because ${column} has the wrong type.`);
      }
      const what = `The number of rows where ${rule.slice(0, rule.lastIndexOf('.'))} is not ${expected}`;
      return judged(named, { what, must: ZERO, ...offenders(bench, offends(value), [column]) });
    }),
  );
}

function planRule(shared: Bench, { name, group, column, blocking, check }: Rule): PlannedRule {
  const bench = { ...shared, column };
  const { columns } = bench.subject;
  return attempt(
    { rule: name, group, check: check.kind === 'metric' ? check.metric : check.kind, column, blocking },
    (named) => {
      if (check.kind === 'text') return { result: { ...named, outcome: 'info', message: check.text } };
      if (check.kind === 'unrunnable') throw new CannotRun(check.reason);
      if (!columns) throw new CannotRun('Not run, because the table is missing.');
      if (column !== undefined) columnNamed(bench, column);
      switch (check.kind) {
        case 'metric': {
          const gauge = metricGauge(bench, check);
          return judged(
            named,
            gauge.ifNull && !blocking ? { ...gauge, ifNull: { ...gauge.ifNull, outcome: 'warn' } } : gauge,
          );
        }
        case 'sql':
          return judged(named, sqlGauge(bench, check));
        case 'failedRows':
          return judged(named, failedRowsGauge(bench, check));
        case 'reference':
          return judged(named, referenceGauge(bench, check));
        case 'schema': {
          const offences = schemaOffences(check, columns);
          const broken = { outcome: blocking ? 'fail' : 'warn', message: `${offences.join('; ')}.` } as const;
          const verdict = offences.length > 0 ? broken : ({ outcome: 'pass' } as const);
          return { result: { ...named, ...verdict, expected: '= 0', value: String(offences.length) } };
        }
      }
    },
  );
}

function attempt(named: Named, plan: (named: Named) => PlannedRule): PlannedRule {
  try {
    return plan(named);
  } catch (error) {
    if (!(error instanceof CannotRun)) throw error;
    return { result: { ...named, outcome: 'error', message: error.message } };
  }
}
