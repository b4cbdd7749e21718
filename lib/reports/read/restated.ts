import { z } from 'zod';
import type { Column, Database } from '../../database/database.js';
import { ident, join, type Sql, sql } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { approvedVersionsQuery, latestVersionsQuery } from '../../ledger/report-versions.js';
import { cell, valueText } from '../digest.js';
import { floatFigures, groupsEqualButForNoise } from '../float-noise.js';
import { comparedColumns, configOf } from '../report-table.js';

/** The ids of the periods whose latest version has other figures than the approved one. */
export async function readRestatedPeriods(database: Database, report: TableRecord): Promise<Set<string>> {
  const restated = restatedPeriodsQuery(HistoryTable.of(report), latestVersionsQuery(report.id));
  return new Set(await readJson(database, sql`select to_jsonb(period) from (${restated}) as restated`, z.string()));
}

/**
 * A query of each `period` whose version in `versions` differs from the approved one by the rules that make a version.
 * Digests cannot tell: they also differ by a wider type, an ignored column or a float's last digits.
 */
export function restatedPeriodsQuery(table: HistoryTable, versions: Sql): Sql {
  const compared = comparedColumns(table.shape);
  const floats = floatFigures(compared, table.queryColumns, configOf(table.shape));
  const exact = compared.filter(({ name }) => !floats.has(name));
  const rowsOf = (version: Sql): Sql => sql`
    select annals_period as annals_group, ${join(compared.map(({ name }) => ident(name)))}
    from ${table.name}
    where (annals_period, annals_version) in (select period, ${version} from pairs where not differs)`;
  const isNoise =
    floats.size === 0
      ? sql`true`
      : sql`period in (${groupsEqualButForNoise(rowsOf(sql`version`), rowsOf(sql`approved`), compared, floats)})`;
  return sql`
    with pairs as materialized (
      select period, version, approved, checksum is null as is_empty, checksum is distinct from approved_checksum as differs
      from (
        select period, later.version, approved.version as approved,
          ${checksumOf(table, exact, sql`later`)} as checksum,
          ${checksumOf(table, exact, sql`approved`)} as approved_checksum
        from (${versions}) as later
        join (${approvedVersionsQuery(table.identity.id)}) as approved using (period)
        where later.version <> approved.version
        offset 0
      ) as summed
    )
    select period from pairs where differs or not (is_empty or ${isNoise})`;
}

/** NULL for a version without rows. `version` names a row that has its `period` and `version`. */
function checksumOf(table: HistoryTable, columns: readonly Column[], version: Sql): Sql {
  const values = columns.map(({ name, type }) => valueText(cell('stored', name), type));
  return sql`(
    select sum(hashtextextended(row(${join(values)})::text collate "C", 0))
    from ${table.name} as stored
    where (stored.annals_period, stored.annals_version) = (${version}.period, ${version}.version)
  )`;
}
