import type { Column } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { ident, join, json, nothing, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { ErrorCode } from '../../error-codes.js';
import { sha256 } from '../../files/text/hash.js';
import { isNumber } from '../../history/column-types.js';
import { isMoment } from '../../history/conversions.js';
import { refuseIf, run, type Step } from '../../ledger/steps.js';
import { cell, digestOf, valuesDigestOf, valueText } from '../digest.js';
import { spellPeriod } from '../read/periods.js';
import { anyRowOf, columnsNamed, comparedColumns, modelColumns, periodColumns } from '../report-table.js';
import { asStored, type RowsTable, selectAsStored } from './rows-table.js';

const KEYS_SHOWN = 10;

/** Values are spelt the same in every session from here on. */
export const pinSpelling: Step = run(sql`select annals.use_settings(${json(CANONICAL_SETTINGS)})`);

/**
 * Compares `source` with the latest versions. It leaves `annals_staged`, the rows of the periods that may have changed,
 * and `annals_checked`, a row for each of those periods. The others cost one scan with a quick checksum.
 */
export function findChangesSteps(rows: RowsTable, source: Sql): Step[] {
  const groups = groupings(rows);
  const checksum = rowChecksum(rows);
  const spelling = (valueIn: (index: number) => Sql): Sql =>
    spellPeriod(periodColumns(rows.shape), (column, index) => asStored(rows, column, valueIn(index)));
  const part = (index: number): Sql => ident(`part_${index}`);
  const grouped = (index: number): Sql => sql`${cell('parts', `part_${index}`)}::${raw(groups[index]?.type ?? 'text')}`;

  return [
    pinSpelling,
    run(sql`
      create temp table annals_seen as
      select parts.*, ${spelling(grouped)} as spelling
      from (
        select ${join([...groups.map(({ value }, index) => sql`${value} as ${part(index)}`), fingerprint(rows, checksum)])}
          as fingerprint
        from ${source} as source
        group by ${groups.length > 0 ? join(groups.map(({ value }) => value)) : raw('()')}
      ) as parts`),
    ...latestSteps(rows),
    run(sql`
      create temp table annals_candidates as
      select *
      from (select * from pg_temp.annals_seen join pg_temp.annals_names using (spelling)) as seen
      full join pg_temp.annals_latest as latest using (period)
      where case
        when seen.spelling is null then latest.row_count > 0
        else ${rows.config.keep === 'every_run'} or not exists (
          select from annals.report_fingerprints as known
          where (known.table_id, known.period, known.version, known.fingerprint)
            = (${rows.table.id}::uuid, latest.period, latest.version, seen.fingerprint)
        )
      end`),
    run(sql`analyze pg_temp.annals_candidates`),
    run(sql`
      create temp table annals_staged as
      select candidate.period as annals_period, candidate.version is not null as annals_has_version, source.*
      from (
        select ${join([
          sql`${spelling((index) => cell('source', groups[index]?.name ?? ''))} as annals_spelling`,
          sql`${checksum} as annals_checksum`,
          ...selectAsStored(rows, modelColumns(rows.shape), 'source'),
        ])}
        from ${source} as source
        where exists (select from pg_temp.annals_candidates where spelling is not null) ${join(
          groups.map(
            ({ value }, index) =>
              sql`and (${value} in (select ${part(index)} from pg_temp.annals_candidates) or ${value} is null)`,
          ),
          ' ',
        )}
        offset 0
      ) as source
      join pg_temp.annals_candidates as candidate on candidate.spelling = source.annals_spelling`),
    ...keySteps(rows, raw('pg_temp.annals_staged'), nothing),
    run(checkedPeriods(rows)),
  ];
}

/** `annals_latest`: each period's newest version. `annals_names`: the period of each spelling in `annals_seen`. */
export function latestSteps({ table, shape }: RowsTable): Step[] {
  return [
    run(sql`
      create temp table annals_latest as
      select distinct on (period) period, version, batch, row_count, max(version) over (partition by period) as highest
      from annals.report_versions
      where table_id = ${table.id}::uuid
      order by period, recorded_at desc, version desc`),
    // A wider type can respell a period. Its stored rows were widened too, and so tell its spelling of today.
    run(sql`
      create temp table annals_names as
      with unseen as (
        select distinct on (1) ${spellPeriod(periodColumns(shape), ({ name }) => cell('stored', name))} as spelling,
          latest.period
        from pg_temp.annals_latest as latest, lateral ${anyRowOf(table.relation, raw('latest.period'))} as stored
        where not exists (select from pg_temp.annals_seen as seen where seen.spelling = latest.period)
        order by 1, 2
      )
      select spelling, coalesce(own.period, unseen.period, spelling) as period
      from pg_temp.annals_seen
      left join unseen using (spelling)
      left join pg_temp.annals_latest as own on own.period = spelling`),
  ];
}

/** Refuses rows whose key is all NULL, or twice in a period. `apart` adds to what the rows are grouped by. */
export function keySteps({ table, shape, config }: RowsTable, staged: Sql, apart: Sql): Step[] {
  if (config.rowKey.length === 0) return [];
  const parts = columnsNamed(shape, config.rowKey).map(({ name, type }) => valueText(cell('staged', name), type));
  const faults = (code: ErrorCode, problem: string, having: Sql, fix: string): Step =>
    refuseIf(
      code,
      sql`
        select ${`The report ${table.name} has ${problem} (${config.rowKey.join(', ')}): `}
          || string_agg(format('%s in %s (%s %s)', key, period, copies, case copies when 1 then 'row' else 'rows' end), '; ')
          || case when max(total) > ${KEYS_SHOWN} then format('; and %s more', max(total) - ${KEYS_SHOWN}) else '' end
          || ${`. ${fix}`}
        from (
          select concat_ws(', ', ${join(parts.map((text) => sql`coalesce(left(${text}, 100), 'null')`))}) as key,
            annals.period_name(staged.annals_period) as period, count(*) as copies, count(*) over () as total
          from ${staged} as staged
          group by staged.annals_period, ${join(parts)} ${apart}
          having ${having}
          order by 2, 1
          limit ${KEYS_SHOWN}
        ) as faults`,
    );
  return [
    faults(
      'missing_key',
      'rows without a key',
      sql`num_nonnulls(${join(parts)}) = 0`,
      'Fill it in, or leave them out.',
    ),
    faults(
      'duplicate_key',
      'rows with the same key',
      sql`count(*) > 1`,
      'Correct the model, or add a column to the key.',
    ),
  ];
}

function checkedPeriods(rows: RowsTable): Sql {
  const compared = comparedColumns(rows.shape);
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
          from ${qualified(rows.table.relation)} as stored
          where (stored.annals_period, stored.annals_version) = (candidate.period, candidate.version)
        )
      end as changed
    from pg_temp.annals_candidates as candidate
    left join (
      select annals_period, count(*) as row_count, ${digestOf('staged', compared)} as digest,
        ${valuesDigestOf('staged', compared, raw('annals_has_version'))} as values_digest,
        ${fingerprint(rows, raw('annals_checksum'))} as fingerprint
      from pg_temp.annals_staged as staged
      group by annals_period
    ) as fresh on fresh.annals_period = candidate.period`;
}

/** What to group `source` by: values that are equal only where they are spelt alike as a period. */
function groupings({ incoming, config }: RowsTable): (Column & { value: Sql })[] {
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

/** An aggregate. It covers all that decides what rows mean, so that a change of that has them compared in full. */
function fingerprint({ incoming, shape, config }: RowsTable, checksum: Sql): Sql {
  const meaning = sha256(JSON.stringify([incoming, shape.columns, config])).slice(0, 16);
  return sql`concat_ws(' ', ${meaning}, count(*), sum(${checksum}))`;
}
