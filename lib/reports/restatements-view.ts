/** The query of the view `NAME_restatements`: a row for each period whose latest version differs from its approved one. */
import type { Column } from '../database/database.js';
import { ident, join, raw, type Sql, sql } from '../database/sql.js';
import type { HistoryTable } from '../history/history-table.js';
import { versionsQuery } from '../ledger/report-versions.js';
import { LONGEST_NAME_BYTES } from '../project/report-relations.js';
import { cell } from './digest.js';
import { restatementsQuery } from './read/restated.js';
import { anyRowOf, configOf } from './report-table.js';

type ViewColumn = Column & { readonly value: Sql };

const AMOUNTS = ['approved', 'latest', 'change', 'moved'];

export const LONGEST_FIGURE_BYTES = LONGEST_NAME_BYTES - '_approved'.length;

/** What the view has after the period's columns. */
export function restatementColumns(period: readonly string[], figures: readonly string[]): ViewColumn[] {
  const rows = (name: string, count: string): ViewColumn => ({
    name,
    type: 'bigint',
    value: sql`restated.comparison->>${count}`,
  });
  const columns = [
    { name: 'approved_version', type: 'integer', value: raw('restated.approved_version') },
    { name: 'version', type: 'integer', value: raw('restated.version') },
    { name: 'recorded_at', type: 'timestamptz', value: raw('versions.recorded_at') },
    { name: 'cause', type: 'text', value: raw('versions.cause') },
    { name: 'material', type: 'boolean', value: raw('restated.material') },
    rows('rows_added', 'added'),
    rows('rows_removed', 'removed'),
    rows('rows_changed', 'changed'),
    ...figures.flatMap((figure) =>
      AMOUNTS.map((amount) => ({
        name: `${figure}_${amount}`,
        type: 'numeric',
        value: sql`restated.comparison->'numbers'->${figure}->>${amount}`,
      })),
    ),
  ];
  return columns.map((column) =>
    period.includes(column.name) ? { ...column, name: `restatement_${column.name}` } : column,
  );
}

export function restatementsViewQuery(table: HistoryTable): Sql {
  const { period, figures } = configOf(table.shape);
  const own = restatementColumns(period, figures).map(
    ({ name, type, value }) => sql`(${value})::${raw(type)} as ${ident(name)}`,
  );
  return sql`
    select ${join([...period.map((name) => cell('stored', name)), ...own])}
    from (${restatementsQuery(table)}) as restated
    join (${versionsQuery(table.identity.id)}) as versions using (period, version)
    left join lateral ${anyRowOf(table.identity.relation, raw('restated.period'))} as stored on true`;
}
