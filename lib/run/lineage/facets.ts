import type { ContractReport, RuleResult } from '../../contracts/report.js';
import type { Column } from '../../database/database.js';
import type { Entry } from '../../ledger/entries.js';
import type { TestNode } from '../../project/manifest.js';
import { version } from '../../version.js';

export const PRODUCER = `urn:annals:${version}`;

export type Facets = Record<string, object>;

/** Their values are counts, shares or type names. That of any other rule, such as `max`, may be a row's. */
const COUNTING = /^(rowCount|nullValues|missingValues|invalidValues|duplicateValues|failedRows|reference)$/;

function facet(name: string, release: string, body: object): object {
  const _schemaURL = `https://openlineage.io/spec/facets/${release}/${name}.json#/$defs/${name}`;
  return { _producer: PRODUCER, _schemaURL, ...body };
}

export function schemaFacets(columns: readonly Column[] = []): Facets {
  const fields = columns.map(({ name, type }) => ({ name, type }));
  return fields.length === 0 ? {} : { schema: facet('SchemaDatasetFacet', '1-2-0', { fields }) };
}

export function outputFacets({ opened }: Entry): Facets {
  return { outputStatistics: facet('OutputStatisticsOutputDatasetFacet', '1-0-2', { rowCount: opened }) };
}

/** The code alone, since the message may quote a row. */
export function errorFacets({ error, kind, name }: Entry, run: string): Facets {
  const code = `${error?.code ?? 'failed'}${error?.sqlState ? ` (SQLSTATE ${error.sqlState})` : ''}`;
  const message = `The ${kind} ${name} ended with ${code}. For the details: annals runs ${run}`;
  return { errorMessage: facet('ErrorMessageRunFacet', '1-0-1', { message, programmingLanguage: 'SQL' }) };
}

export function contractFacets(reports: readonly ContractReport[]): Facets {
  const rules = reports.flatMap((report) => report.rules).filter(({ outcome }) => outcome !== 'info');
  if (rules.length === 0) return {};
  const counted = reports.find((report) => report.rowCount !== undefined)?.rowCount;
  const nullCounts = rules.flatMap(({ check, column, value = '', expected = '' }) => {
    const isCount = /^(required|nullValues)$/.test(check) && /^\d+$/.test(value) && !expected.includes('%');
    return isCount && column !== undefined ? [[column, { nullCount: Number(value) }]] : [];
  });
  const metrics = { rowCount: Number(counted), columnMetrics: Object.fromEntries(nullCounts) };
  return {
    ...(counted && { dataQualityMetrics: facet('DataQualityMetricsInputDatasetFacet', '1-0-3', metrics) }),
    ...assertionFacets(rules.map(assertionOf)),
  };
}

export function testFacets({ generic, severity }: TestNode, { name, status }: Entry): Facets {
  const assertion = { assertion: generic ?? 'singular', name, success: status === 'pass' };
  return assertionFacets([{ ...assertion, severity: status === 'warn' ? 'warn' : severity }]);
}

function assertionFacets(assertions: readonly object[]): Facets {
  return { dataQualityAssertions: facet('DataQualityAssertionsDatasetFacet', '1-1-0', { assertions }) };
}

function assertionOf({ rule, group, check, column, blocking, outcome, expected, value }: RuleResult): object {
  const isCount = group === 'structure' || group === 'constraint' || group === 'relationship' || COUNTING.test(check);
  return {
    assertion: check,
    name: rule,
    column,
    success: outcome === 'pass',
    severity: outcome === 'warn' || (outcome === 'pass' && !blocking) ? 'warn' : 'error',
    expected,
    actual: isCount ? value : undefined,
  };
}
