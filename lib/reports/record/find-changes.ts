import type { Column } from '../../database/database.js';
import { ident, join, nothing, raw, type Sql, sql } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { isNumber } from '../../history/column-types.js';
import { isMoment } from '../../history/conversions.js';
import { isKnownFingerprint } from '../../ledger/report-writes.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { cell, digestOf, valuesDigestOf, valueText } from '../digest.js';
import { floatFigures, groupsEqualButForNoise } from '../float-noise.js';
import { comparedColumns } from '../report-table.js';
import { type RowsTable, selectAsStored, spellIncomingPeriod } from './rows-table.js';
import { keyCheckSteps, latestVersionSteps, useCanonicalSettings } from './staging.js';

/** A period column of the source. `value` is equal in two rows only if they have the same period id. */
interface PeriodGroup extends Column {
  readonly value: Sql;
}

/**
 * Compares `source` with the latest versions. It leaves `annals_staged`, the rows of the periods that may have changed,
 * and `annals_checked`, a row for each of those periods. The others cost one scan with a quick checksum.
 * `onCandidates` run after that scan, once `annals_candidates` lists those periods.
 */
export function findChangesSteps(rows: RowsTable, source: Sql, onCandidates: readonly Step[] = []): Step[] {
  return [
    ...useCanonicalSettings,
    ...named('take a fingerprint of each period', run(fingerprintPeriods(rows, source))),
    ...latestVersionSteps(rows),
    ...named(
      'find the periods that may have changed',
      run(candidatePeriods(rows)),
      run(sql`analyze pg_temp.annals_candidates`),
    ),
    ...onCandidates,
    ...named('stage the rows of those periods', run(stageCandidates(rows, source))),
    ...keyCheckSteps(rows, nothing),
    ...named('compare them with the latest versions', run(compareCandidates(rows))),
    ...named('take periods whose floats moved only in their last digits for unchanged', passOverNoise(rows)),
  ];
}

/** Rows are compared with the stored version and never with the last run's, so that small moves cannot add up unseen. */
function passOverNoise({ table, incoming, config }: RowsTable): Step[] {
  const compared = comparedColumns(table.shape);
  const floats = floatFigures(compared, incoming, config);
  if (floats.size === 0) return [];
  const doubtful = sql`
    select period, checked.version
    from pg_temp.annals_checked as checked
    join pg_temp.annals_latest as latest using (period, row_count)
    where changed`;
  const rowsOf = (source: Sql, condition: Sql): Sql => sql`
    select annals_period as annals_group, ${join(compared.map(({ name }) => ident(name)))} from ${source} where ${condition}`;
  const fresh = rowsOf(
    raw('pg_temp.annals_staged'),
    sql`annals_period in (select period from (${doubtful}) as doubtful)`,
  );
  const stored = rowsOf(table.name, sql`(annals_period, annals_version) in (${doubtful})`);
  return [
    run(sql`create temp table annals_noise as ${groupsEqualButForNoise(fresh, stored, compared, floats)}`),
    run(sql`update pg_temp.annals_checked set changed = false where period in (table pg_temp.annals_noise)`),
  ];
}

function fingerprintPeriods(rows: RowsTable, source: Sql): Sql {
  const groups = periodGroups(rows);
  const parts = groups.map(({ value }, index) => sql`${value} as ${partColumn(index)}`);
  const typedPart = (index: number): Sql => sql`parts.${partColumn(index)}::${raw(groups[index]?.type ?? 'text')}`;
  return sql`
    create temp table annals_seen as
    select parts.*, ${spellIncomingPeriod(rows, (_, index) => typedPart(index))} as spelling
    from (
      select ${join([...parts, sql`${fingerprint(rows, rowChecksum(rows))} as fingerprint`])}
      from ${source} as source
      group by ${groups.length > 0 ? join(groups.map(({ value }) => value)) : raw('()')}
    ) as parts`;
}

/** Those that lost all their rows, and those whose fingerprint is new for their latest version. */
function candidatePeriods({ table, config }: RowsTable): Sql {
  const isKnown = isKnownFingerprint(table.identity.id, raw('latest.period, latest.version, seen.fingerprint'));
  return sql`
    create temp table annals_candidates as
    select *
    from (select * from pg_temp.annals_seen join pg_temp.annals_names using (spelling)) as seen
    full join pg_temp.annals_latest as latest using (period)
    where case
      when seen.spelling is null then latest.row_count > 0
      else ${config.keep === 'every_run'} or not ${isKnown}
    end`;
}

function stageCandidates(rows: RowsTable, source: Sql): Sql {
  const selected = [
    sql`${spellIncomingPeriod(rows, ({ name }) => cell('source', name))} as annals_spelling`,
    sql`${rowChecksum(rows)} as annals_checksum`,
    ...selectAsStored(rows, 'source'),
  ];
  const mayBeCandidate = [
    sql`exists (select from pg_temp.annals_candidates where spelling is not null)`,
    ...periodGroups(rows).map(
      ({ value }, index) =>
        sql`(${value} in (select ${partColumn(index)} from pg_temp.annals_candidates) or ${value} is null)`,
    ),
  ];
  return sql`
    create temp table annals_staged as
    select candidate.period as annals_period, candidate.version is not null as annals_has_version, source.*
    from (
      select ${join(selected)}
      from ${source} as source
      where ${join(mayBeCandidate, ' and ')}
      offset 0
    ) as source
    join pg_temp.annals_candidates as candidate on candidate.spelling = source.annals_spelling`;
}

function compareCandidates(rows: RowsTable): Sql {
  const compared = comparedColumns(rows.table.shape);
  return sql`
    create temp table annals_checked as
    select candidate.period, candidate.version, candidate.highest, candidate.batch,
      coalesce(fresh.row_count, 0) as row_count,
      coalesce(fresh.digest, annals.digest(null)) as digest,
      coalesce(fresh.fingerprint, candidate.fingerprint) as fingerprint,
      case
        when candidate.row_count is distinct from coalesce(fresh.row_count, 0) then true
        else coalesce(fresh.values_digest, annals.digest(null)) <> (
          select ${valuesDigestOf('stored', compared)}
          from ${rows.table.name} as stored
          where (stored.annals_period, stored.annals_version) = (candidate.period, candidate.version)
        )
      end as changed,
      null::text as single_cause
    from pg_temp.annals_candidates as candidate
    left join (
      select annals_period, count(*) as row_count, ${digestOf('staged', compared)} as digest,
        ${valuesDigestOf('staged', compared, raw('annals_has_version'))} as values_digest,
        ${fingerprint(rows, raw('annals_checksum'))} as fingerprint
      from pg_temp.annals_staged as staged
      group by annals_period
    ) as fresh on fresh.annals_period = candidate.period`;
}

function partColumn(index: number): Sql {
  return ident(`part_${index}`);
}

function periodGroups({ incoming, config }: RowsTable): PeriodGroup[] {
  return config.period.flatMap((name) =>
    incoming
      .filter((column) => column.name === name)
      .map(({ type }) => {
        const value = cell('source', name);
        const isPlain = isNumber(type) || isMoment(type);
        return { name, type, value: isPlain ? value : sql`(${valueText(value, type)} collate "C")` };
      }),
  );
}

/** Of the row's text: PostgreSQL's own hashes of numbers leave out the sign, or fold a bigint in half. */
function rowChecksum({ incoming, config }: RowsTable): Sql {
  const compared = incoming.filter(({ name }) => !config.ignore.includes(name));
  return sql`hashtextextended(row(${join(compared.map(({ name }) => cell('source', name)))})::text collate "C", 0)`;
}

/** An aggregate. It also covers the columns and the configuration, so that a change of those has all rows compared. */
function fingerprint({ incoming, table, config }: RowsTable, checksum: Sql): Sql {
  const { figures, materiality, readers, ...versioning } = config;
  const setup = sha256(JSON.stringify([incoming, table.shape.columns, versioning])).slice(0, 16);
  return sql`concat_ws(' ', ${setup}, count(*), sum(${checksum}))`;
}
