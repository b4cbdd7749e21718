import type { Column } from '../database/database.js';
import { describeRelation, ident, join, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { HistoryTable } from '../history/history-table.js';
import type { Shape, TableIdentity } from '../ledger/batches.js';
import { isPlaceholder } from '../ledger/empty.js';
import {
  approvedVersionsQuery,
  isApproved,
  latestVersionsQuery,
  readsVersions,
  versionsQuery,
} from '../ledger/report-versions.js';
import { named, run, type Step, warn, warnIf, when } from '../ledger/steps.js';
import { REPORT_VIEWS, type ReportView, viewRelation } from '../project/report-relations.js';
import { cell } from './digest.js';
import { LABEL_TIME } from './read/written-times.js';
import { grantSteps } from './report-grants.js';
import { anyRowOf, configOf, mainView } from './report-table.js';
import { restatementsViewQuery } from './restatements-view.js';

type Table = Pick<TableIdentity, 'id' | 'relation'>;

/** What the views add after the model's columns. */
export const VERSION_COLUMNS: readonly Column[] = [
  { name: 'version', type: 'integer' },
  { name: 'recorded_at', type: 'timestamptz' },
  { name: 'label', type: 'text' },
  { name: 'correct_version', type: 'boolean' },
];

export const VIEW_COLUMNS = VERSION_COLUMNS.map(({ name }) => name);

const APPROVAL_COLUMNS = {
  comment: 'text',
  version: 'integer',
  label: 'text',
  digest: 'text',
  approved_by: 'text',
  approved_at: 'timestamptz',
  verified: 'boolean',
};

/**
 * Makes a report's views, or with `missingOnly` those that are not there, and sets their grants. They show approvals as
 * they land. `readers` stands in for those of the shape.
 */
export function reportViewSteps(
  identity: TableIdentity,
  shape: Shape,
  { missingOnly = false, readers = configOf(shape).readers } = {},
): Step[] {
  const main = mainView(identity.relation);
  const queries = viewQueries(new HistoryTable(identity, shape));
  const views = REPORT_VIEWS.map((view) => ({ view, relation: viewRelation(main, view) }));
  const definitions = views.flatMap(({ view, relation }) => {
    const steps = putView(relation, queries[view], missingOnly);
    return view === 'current' || view === 'restatements' ? unlessTaken(relation, steps) : steps;
  });
  const granted = views.map(({ relation }) => ({ relation, isOurs: isOwnView(relation) }));
  return [...definitions, ...(readers ? grantSteps(main.schema, granted, readers) : [])];
}

export function isOwnView({ schema, name }: Relation): Sql {
  return readsVersions(sql`annals.relation_oid(${schema}, ${name})`);
}

function viewQueries(table: HistoryTable): Record<ReportView, Sql> {
  const { id } = table.identity;
  const { keep, timezone } = configOf(table.shape);
  const select = (versions: Sql): Sql => sql`
    select ${join([
      ...table.dataColumns.map(({ name }) => cell('stored', name)),
      ...VIEW_COLUMNS.map((name) => cell('versions', name)),
    ])}
    from ${table.name} as stored
    join (${versions}) as versions on (versions.period, versions.version) = (stored.annals_period, stored.annals_version)`;

  const approved = sql`select *, true as correct_version from (${approvedVersionsQuery(id)}) as approved`;
  const all = sql`select *, ${isApproved(id)} as correct_version from (${versionsQuery(id)}) as recorded`;
  const lastOfEachDay = sql`
    select * from (
      select *, row_number() over (
        partition by period, (recorded_at at time zone ${timezone})::date order by recorded_at desc, version desc
      ) as place
      from (${all}) as every_version
    ) as ranked
    where place = 1 or correct_version`;
  const current = sql`
    select recorded.*, approved.version is not null as correct_version
    from (${latestVersionsQuery(id)}) as latest
    left join (${approvedVersionsQuery(id)}) as approved using (period)
    join (${versionsQuery(id)}) as recorded
      on (recorded.period, recorded.version) = (latest.period, coalesce(approved.version, latest.version))`;

  return {
    all: select(keep === 'day' ? lastOfEachDay : all),
    approved: select(approved),
    current: select(current),
    restatements: restatementsViewQuery(table),
  };
}

/** A user may have had a view or a table of this name before the report had one. It stays, and versions are recorded. */
function unlessTaken(view: Relation, steps: readonly Step[]): Step[] {
  const isTaken = sql`annals.relation_oid(${view.schema}, ${view.name}) is not null and not (${isOwnView(view)} or ${isPlaceholder(view)})`;
  const message = `${describeRelation(view)} is not annals' own, and was left as it is. Rename it to get the report's view.`;
  return [
    ...when(sql`not (${isTaken})`, steps),
    ...named(`define the view ${view.name}`, when(isTaken, [warn('view_name_taken', message)])),
  ];
}

/** The view behind a report's `approvals` name: the columns of the CSV, then what else is known of each approval. */
export function approvalsViewSteps(view: Relation, table: Table, shape: Shape, { missingOnly = false } = {}): Step[] {
  const { period, timezone } = configOf(shape);
  const selected = [
    ...period.map((name) => cell('stored', name)),
    sql`to_char(approved.recorded_at at time zone ${timezone}, ${LABEL_TIME}) as correct_version`,
    ...Object.keys(APPROVAL_COLUMNS).map((name) => sql`${cell('approved', name)} as ${ident(beside(period, name))}`),
  ];
  const query = sql`
    select ${join(selected)}
    from (${approvedVersionsQuery(table.id)}) as approved
    left join lateral ${anyRowOf(table.relation, raw('approved.period'))} as stored on true`;
  return putView(view, query, missingOnly);
}

export function approvalsViewColumns(period: readonly Column[]): Column[] {
  const names = period.map(({ name }) => name);
  const own = Object.entries(APPROVAL_COLUMNS).map(([name, type]) => ({ name: beside(names, name), type }));
  return [...period, { name: 'correct_version', type: 'text' }, ...own];
}

function beside(period: readonly string[], name: string): string {
  return period.includes(name) ? `approval_${name}` : name;
}

/** Replacing a view waits for everyone who reads it, so a run that changes nothing leaves it alone. */
function putView(view: Relation, query: Sql, missingOnly: boolean): Step[] {
  const { schema, name } = view;
  const put = [warnIf('views_dropped', sql`select annals.put_view(${schema}, ${name}, ${query.text})`)];
  const isMissing = sql`annals.relation_oid(${schema}, ${name}) is null or ${isPlaceholder(view)}`;
  return named(
    `define the view ${name}`,
    missingOnly ? when(isMissing, put) : put,
    when(isPlaceholder(view), [run(sql`comment on view ${qualified(view)} is null`)]),
  );
}
