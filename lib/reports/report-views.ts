import type { Column } from '../database/database.js';
import { ident, join, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { isDataColumn } from '../history/columns.js';
import type { Shape, TableIdentity } from '../ledger/batches.js';
import { approvedVersionsQuery, isApproved, versionsQuery } from '../ledger/report-versions.js';
import { named, type Step, warnIf, when } from '../ledger/steps.js';
import { cell } from './digest.js';
import { LABEL_TIME } from './read/written-times.js';
import { anyRowOf, configOf, mainView } from './report-table.js';

type Table = Pick<TableIdentity, 'id' | 'relation'>;

/** What the views add after the model's columns. */
export const VIEW_COLUMNS = ['version', 'recorded_at', 'label', 'correct_version'];

export const APPROVED_SUFFIX = '_approved';

const APPROVAL_COLUMNS = {
  comment: 'text',
  version: 'integer',
  label: 'text',
  digest: 'text',
  approved_by: 'text',
  approved_at: 'timestamptz',
  verified: 'boolean',
};

/** Makes a report's two views, or with `missingOnly` those that are not there. They show approvals as they land. */
export function reportViewSteps(table: Table, shape: Shape, { missingOnly = false } = {}): Step[] {
  const { keep, timezone } = configOf(shape);
  const main = mainView(table.relation);
  const select = (versions: Sql): Sql => sql`
    select ${join([
      ...shape.columns.filter(isDataColumn).map(({ name }) => cell('stored', name)),
      ...VIEW_COLUMNS.map((name) => cell('versions', name)),
    ])}
    from ${qualified(table.relation)} as stored
    join (${versions}) as versions on (versions.period, versions.version) = (stored.annals_period, stored.annals_version)`;

  const approved = sql`select *, true as correct_version from (${approvedVersionsQuery(table.id)}) as approved`;
  const all = sql`select *, ${isApproved(table.id)} as correct_version from (${versionsQuery(table.id)}) as recorded`;
  const lastOfEachDay = sql`
    select * from (
      select *, row_number() over (
        partition by period, (recorded_at at time zone ${timezone})::date order by recorded_at desc, version desc
      ) as place
      from (${all}) as every_version
    ) as ranked
    where place = 1 or correct_version`;

  return [
    ...putView(main, select(keep === 'day' ? lastOfEachDay : all), missingOnly),
    ...putView({ ...main, name: main.name + APPROVED_SUFFIX }, select(approved), missingOnly),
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
function putView({ schema, name }: Relation, query: Sql, missingOnly: boolean): Step[] {
  const steps = named(
    `define the view ${name}`,
    warnIf('views_dropped', sql`select annals.put_view(${schema}, ${name}, ${query.text})`),
  );
  return missingOnly ? when(sql`annals.relation_oid(${schema}, ${name}) is null`, steps) : steps;
}
