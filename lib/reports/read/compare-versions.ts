/** The SQL that compares a period's latest version with its approved one, from their stored rows. */
import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { isNumber } from '../../history/column-types.js';
import type { HistoryTable } from '../../history/history-table.js';
import type { ComparisonSetup } from '../../ledger/report-comparisons.js';
import { cell } from '../digest.js';
import { differingGroups, floatFigures } from '../float-noise.js';
import { comparedColumns, configOf } from '../report-table.js';
import { comparisonsQuery, type Measured, measuredOf } from './materiality.js';

export function measuredColumns(table: HistoryTable): Measured {
  const config = configOf(table.shape);
  const columns = comparedColumns(table.shape);
  return measuredOf(columns, floatFigures(columns, table.queryColumns, config), config);
}

export function comparisonSetup(table: HistoryTable): ComparisonSetup {
  const { floats, ...columns } = measuredColumns(table);
  return { tableId: table.identity.id, setup: sha256(JSON.stringify([[...floats], columns])).slice(0, 16) };
}

/**
 * A jsonb expression over a row of `pairsQuery` that is called `pair`. It is `false` if the two versions are equal by the
 * rules that make a version. Digests cannot tell: they also differ by a wider type, an ignored column or a float's last
 * digits.
 */
export function comparisonOfPair(table: HistoryTable): Sql {
  const measured = measuredColumns(table);
  const rowsOf = (versions: string): Sql => storedRows(table, raw(versions));
  const [approved, latest] = [rowsOf('pair.approved_version'), rowsOf('pair.version')];
  const differing = differingGroups(approved, latest, comparedColumns(table.shape), measured.floats);
  const comparisons = comparisonsQuery(rowsOf('pair.approved_version, pair.version'), measured);
  return sql`coalesce((select comparison from (${comparisons}) as comparisons where exists (${differing})), 'false')`;
}

/** Numbers are read through their text, so that a view of this can be made again after a column has become text. */
function storedRows(table: HistoryTable, versions: Sql): Sql {
  const values = comparedColumns(table.shape).map(
    ({ name, type }) => sql`${cell('stored', name)}${raw(isNumber(type) ? `::text::${type}` : '')} as ${ident(name)}`,
  );
  return sql`
    select true as annals_group, annals_version = pair.version as annals_is_latest, ${join(values)}
    from ${table.name} as stored
    where annals_period = pair.period and annals_version in (${versions})`;
}
