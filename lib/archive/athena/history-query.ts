import { findRole, hasRole, isDataColumn, type Role } from '../../history/columns.js';
import { type Batch, CLOSED_BY, type HistoryColumn, OPENED_BY, type TableIdentity } from '../../ledger/batches.js';
import { configOf } from '../../reports/report-table.js';
import { BATCH_FIELD, fileFields } from '../format/fields.js';
import type { Change } from '../format/layout.js';
import type { Field } from '../format/parquet.js';
import { literal, matchesIn, respelt, roughly, storedType } from './values.js';
import { versionSteps } from './version-steps.js';

/** A history table as far as the archive has it. */
export interface ArchivedTable {
  readonly table: TableIdentity;
  /** Its first batch, those that added or retyped a column, and its last. */
  readonly batches: readonly (Batch & { readonly fields: readonly Field[] })[];
  readonly last: Batch;
}

/** A column of the history, with the type that it has in the database. */
export interface Selected {
  readonly name: string;
  readonly type: string;
  readonly sql: string;
}

/** The quoted name of the table over each folder of a chain. `entries` has one column, `line`. */
type Folders = (folder: Change | 'entries') => string;

/** A query in two parts: its columns, and what stands before and after them. */
interface HistoryQuery {
  /** The files that it reads. */
  readonly changes: readonly Change[];
  readonly columns: readonly Selected[];
  readonly withClause: string;
  readonly fromClause: string;
  /** The from clause of each further view, by the suffix of its name. */
  readonly moreViews?: Readonly<Record<string, string>>;
}

const HASH = '([0-9a-f]{64})';

/** Plays a table's files back as `restore` does, in one query. */
export function historyQuery(archived: ArchivedTable, folders: Folders): HistoryQuery {
  const { table, last } = archived;
  const own = fileFields(table, []).map(({ name }) => name);
  const values = last.columns.map((column) => `${currentValue(archived, column)} as ${nameOf(column)}`);
  const rowsOf = (change: Change): string => `${change} as (
  select ${[...values, ...own].join(',\n    ')}
  from ${folders(change)}
  where regexp_extract("$path", '${HASH}[.]parquet$', 1) in (select sha256 from current_files)
)`;
  // A killed writer leaves files that no entry names, and an erasure withdraws files before it deletes them.
  const currentFiles = `current_files (sha256) as (
  select found from (${matchesIn(folders('entries'), `"change":"[a-z]+","sha256":"${HASH}"`)}) as named
  except
  select found from (${matchesIn(folders('entries'), `"sha256":"${HASH}","by":`)}) as withdrawn
)`;
  const { steps, ...query } = PLAYBACKS[table.kind](archived, folders);
  return { ...query, withClause: `with ${[currentFiles, ...query.changes.map(rowsOf), ...steps].join(',\n')}` };
}

interface Playback extends Omit<HistoryQuery, 'withClause'> {
  readonly steps: readonly string[];
}

const PLAYBACKS: Readonly<Record<TableIdentity['kind'], (archived: ArchivedTable, folders: Folders) => Playback>> = {
  snapshot({ last: { columns, marker } }) {
    const id = withRole(columns, 'scd_id');
    const validTo = withRole(columns, 'valid_to');
    const version = `coalesce(cast(${id} as varchar), '')`;
    const byVersion = (change: Change, more = ''): string =>
      `select ${version} as id, ${OPENED_BY} as opener, max(${BATCH_FIELD}) as batch${more} from ${change} group by 1, 2`;
    const end = (type: string): string => `case
    when ${CLOSED_BY} is not null then ${validTo}
    when ends.batch is not null then ends.valid_to
    else cast(${literal(marker)} as ${storedType(type)})
  end`;
    return {
      changes: ['opened', 'closed', 'superseded'],
      steps: [
        `ends as (${byVersion('closed', `, max(${validTo}) as valid_to`)})`,
        `removed as (${byVersion('superseded')})`,
      ],
      columns: [
        ...columns.map((one) => (hasRole(one, 'valid_to') ? { ...one, sql: end(one.type) } : selected(one))),
        ownColumn(OPENED_BY),
        { ...ownColumn(CLOSED_BY), sql: `coalesce(${CLOSED_BY}, ends.batch)` },
      ],
      // A batch supersedes before it opens.
      fromClause: `from opened
left join ends on ends.id = ${version} and ends.opener = ${OPENED_BY}
left join removed on removed.id = ${version} and removed.opener = ${OPENED_BY} and removed.batch > ${OPENED_BY}
where removed.batch is null`,
    };
  },

  /** Its rows have no identity, so as many equal ones go as were superseded. */
  incremental({ batches, last: { columns } }) {
    const retypes = batches.flatMap(({ operations }) => operations.filter((one) => one.op === 'retype'));
    const retyped = columns.filter(({ id }) => retypes.some(({ column }) => column === id)).map(nameOf);
    const row = [...columns.map(nameOf), OPENED_BY];
    const others = row.filter((name) => !retyped.includes(name));
    // A row that was superseded after a retype may be spelt otherwise than `respelt` can tell. It is then paired by less.
    const keys = retyped.length > 0 ? [row, [...others, ...retyped.map(roughly)], others] : [row];
    const sides = `unpaired_0 as (
  select ${row.join(', ')}, 1 as side from opened
  union all
  select ${row.join(', ')}, -1 from superseded where ${BATCH_FIELD} > ${OPENED_BY}
)`;
    const pairings = keys.map(
      (key, index) => `unpaired_${index + 1} as (
  select ${row.join(', ')}, side from (
    select *, sum(side) over (partition by ${key.join(', ')}) as surplus,
      row_number() over (partition by ${key.join(', ')}, side order by ${row.join(', ')}) as place
    from unpaired_${index}
  ) as counted
  where place <= side * surplus
)`,
    );
    return {
      changes: ['opened', 'superseded'],
      steps: [sides, ...pairings],
      columns: [...columns.map(selected), ownColumn(OPENED_BY)],
      fromClause: `from unpaired_${keys.length} where side = 1`,
    };
  },

  report({ table, last }, folders) {
    const version = withRole(last.columns, 'version');
    const periodInJson = String.raw`replace(replace(${withRole(last.columns, 'period')}, '\', '\\'), '"', '\"')`;
    const fromVersions = (condition: string): string => `from opened
join versions on versions.period_json = ${periodInJson} and versions.number = ${version}
where versions.${condition}`;
    return {
      changes: ['opened'],
      steps: versionSteps(table.name, configOf(last), folders('entries')),
      columns: [
        ...last.columns.filter(isDataColumn).map(selected),
        { name: 'version', type: 'integer', sql: version },
        { name: 'recorded_at', type: 'timestamp with time zone', sql: 'versions.moment' },
        { name: 'label', type: 'text', sql: 'versions.caption' },
        { name: 'correct_version', type: 'boolean', sql: 'versions.is_approved' },
      ],
      fromClause: fromVersions('is_kept'),
      moreViews: { approved: fromVersions('is_approved'), current: fromVersions('is_current') },
    };
  },
};

/** A column's value in a file of any batch, as it is after all that happened to the column since. */
function currentValue({ batches }: ArchivedTable, { id, type }: HistoryColumn): string {
  let field: string | undefined;
  let text = literal(null);
  for (const { number, columns, operations, fields } of batches) {
    const name = fields[columns.findIndex((column) => column.id === id)]?.name;
    if (name === undefined) continue;
    const stored = `cast("${name}" as varchar)`;
    let earlier = field === undefined ? stored : text;
    for (const operation of operations) {
      if (operation.op === 'retype' && operation.column === id) earlier = respelt(earlier, operation);
      if (operation.op === 'add' && operation.column === id && operation.fill) earlier = literal(operation.fill);
    }
    const isAsBefore = field === name && earlier === text;
    if (!isAsBefore) {
      text = earlier === stored ? stored : `(case when ${BATCH_FIELD} < ${number} then ${earlier} else ${stored} end)`;
    }
    field = name;
  }
  return text === `cast("${field}" as varchar)` ? `"${field}"` : `cast(${text} as ${storedType(type)})`;
}

function nameOf({ id }: HistoryColumn): string {
  return `column_${id}`;
}

function selected(column: HistoryColumn): Selected {
  return { ...column, sql: nameOf(column) };
}

function ownColumn(name: string): Selected {
  return { name, type: 'integer', sql: name };
}

function withRole(columns: readonly HistoryColumn[], role: Role): string {
  const column = findRole(columns, role);
  if (!column) throw new RangeError(`No column has the role ${role}`);
  return nameOf(column);
}
