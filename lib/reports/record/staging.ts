/** The steps that a report's run and an import of versions share. */
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { ident, join, json, raw, type Sql, sql } from '../../database/sql.js';
import { openedBy } from '../../history/history-table.js';
import { latestVersionsQuery } from '../../ledger/report-versions.js';
import { named, refuseIf, run, type Step } from '../../ledger/steps.js';
import { cell, valueText } from '../digest.js';
import { spellPeriod } from '../read/periods.js';
import { anyRowOf, columnsNamed, periodColumns } from '../report-table.js';
import type { RowsTable } from './rows-table.js';

const KEYS_SHOWN = 10;

/** After it, a value has the same text in every session. */
export const useCanonicalSettings: readonly Step[] = named(
  'use the canonical settings',
  run(sql`select annals.use_settings(${json(CANONICAL_SETTINGS)})`),
);

/** `annals_latest`: each period's newest version. `annals_names`: the period of each spelling in `annals_seen`. */
export function latestVersionSteps({ table }: RowsTable): Step[] {
  return named(
    'find the latest version of each period',
    run(sql`create temp table annals_latest as ${latestVersionsQuery(table.identity.id)}`),
    // A wider type can change a period's text. Its stored rows were widened too, so they give today's text.
    run(sql`
      create temp table annals_names as
      with unseen as (
        select distinct on (1) ${spellPeriod(periodColumns(table.shape), ({ name }) => cell('stored', name))} as spelling,
          latest.period
        from pg_temp.annals_latest as latest, lateral ${anyRowOf(table.identity.relation, raw('latest.period'))} as stored
        where not exists (select from pg_temp.annals_seen as seen where seen.spelling = latest.period)
        order by 1, 2
      )
      select spelling, coalesce(own.period, unseen.period, spelling) as period
      from pg_temp.annals_seen
      left join unseen using (spelling)
      left join pg_temp.annals_latest as own on own.period = spelling`),
  );
}

/** Refuses rows of `annals_staged` whose key, NULL or not, is twice in a period. `alsoGroupBy` starts with a comma. */
export function keyCheckSteps({ table, config }: RowsTable, alsoGroupBy: Sql): Step[] {
  if (config.rowKey.length === 0) return [];
  const parts = columnsNamed(table.shape, config.rowKey).map(({ name, type }) => valueText(cell('staged', name), type));
  const repeatedKeys = sql`
    select ${`The report ${table.identity.name} has rows with the same key (${config.rowKey.join(', ')}): `}
      || string_agg(format('%s in %s (%s rows)', key, period, copies), '; ')
      || case when max(total) > ${KEYS_SHOWN} then format('; and %s more', max(total) - ${KEYS_SHOWN}) else '' end
      || '. Correct the model, or add a column to the key.'
    from (
      select concat_ws(', ', ${join(parts.map((text) => sql`coalesce(left(${text}, 100), 'null')`))}) as key,
        annals.local_period_name(staged.annals_period, ${config.timezone}) as period,
        count(*) as copies, count(*) over () as total
      from pg_temp.annals_staged as staged
      group by staged.annals_period, ${join(parts)} ${alsoGroupBy}
      having count(*) > 1
      order by 2, 1
      limit ${KEYS_SHOWN}
    ) as faults`;
  return named('check the keys', refuseIf('duplicate_key', repeatedKeys));
}

/** `from` is a from clause of rows called `staged`, each joined to its `versions.version`. */
export function storeRows({ table }: RowsTable, from: Sql): Step {
  const names = ['annals_period', ...table.dataColumns.map(({ name }) => name)];
  return run(
    sql`
      insert into ${table.name} (${join(names.map(ident))}, annals_version, ${openedBy})
      select ${join(names.map((name) => cell('staged', name)))}, versions.version, ${table.batch}
      from ${from}`,
    { batchCounts: ['opened'], entryCounts: ['opened'] },
  );
}
