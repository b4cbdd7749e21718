import type { Column } from '../../database/database.js';
import { quoteIdent } from '../../database/sql.js';
import { archivedShapes } from '../../ledger/archive-records.js';
import { JOURNAL } from '../../ledger/archive-state.js';
import { isOwnColumn, type TableIdentity } from '../../ledger/batches.js';
import { fieldsOf, fileFields } from '../format/fields.js';
import { CHANGES, Layout } from '../format/layout.js';
import type { ArchiveSession } from '../write/context.js';
import { type ArchivedTable, historyQuery, type Selected } from './history-query.js';
import { STORED_TYPES, storedType, typed } from './values.js';
import { JOURNAL_TABLE } from './version-steps.js';

/**
 * A table over a folder of the archive, or a view. Types are spelt as in Trino. The tables have no partitions, so a
 * query scans its columns in all of a history's files, and for a report also the journal.
 */
export type CatalogueItem = { readonly name: string; readonly columns: readonly Column[] } & (
  | { readonly kind: 'parquet' | 'lines'; readonly location: string }
  | { readonly kind: 'view'; readonly sql: string }
);

const EXACT = 'exact';
const SUFFIXES = [...CHANGES, 'entries', EXACT];
const LONGEST_NAME = 200;

/** What a query engine needs to read a scope's archive, each item after those it reads. Only shapes change it. */
export async function catalogueOf({
  database,
  scope,
}: Pick<ArchiveSession, 'database' | 'scope'>): Promise<CatalogueItem[]> {
  const tables = await archivedShapes(database, scope.id);
  const [root, layout] = [`${scope.archive}/`, new Layout(scope)];
  const hasReport = tables.some(({ table }) => table.kind === 'report');
  const shared = hasReport ? [linesTable(JOURNAL_TABLE, root + layout.entries(JOURNAL))] : [];

  // The oldest table keeps a name that two would share.
  const taken = new Set(shared.map(({ name }) => name));
  const named = tables.map(({ table, batches, last }) => {
    const plain = table.name.toLowerCase().replace(/\W/g, '_').slice(0, LONGEST_NAME);
    const withFields = batches.map((batch, index) => ({ ...batch, fields: fieldsOf(batches.slice(0, index + 1)) }));
    return { name: takeName(taken, plain, table, SUFFIXES), archived: { table, last, batches: withFields } };
  });
  return [...shared, ...named.flatMap(({ name, archived }) => itemsOf(name, archived, { root, layout, taken }))];
}

/** The wanted name, or if that or one with a suffix is taken, the name with the start of the table's id. */
function takeName(taken: Set<string>, wanted: string, { id }: TableIdentity, suffixes: readonly string[]): string {
  const namesFrom = (name: string): string[] => [name, ...suffixes.map((suffix) => `${name}_${suffix}`)];
  const name = namesFrom(wanted).some((one) => taken.has(one)) ? `${wanted}_${id.slice(0, 8)}` : wanted;
  for (const one of namesFrom(name)) taken.add(one);
  return name;
}

function linesTable(name: string, location: string): CatalogueItem {
  return { kind: 'lines', name, columns: [{ name: 'line', type: 'varchar' }], location };
}

function itemsOf(
  name: string,
  archived: ArchivedTable,
  { root, layout, taken }: { readonly root: string; readonly layout: Layout; readonly taken: Set<string> },
): CatalogueItem[] {
  const { table, batches } = archived;
  const everyField = new Map(batches.flatMap(({ fields }) => fields).map((field) => [field.name, field]));
  const stored = fileFields(table, [...everyField.values()]);
  const query = historyQuery(archived, (folder) => quoteIdent(`${name}_${folder}`));
  const columns = withPlainNames(query.columns);
  const view = (viewName: string, selected: readonly Selected[], from: string, before = ''): CatalogueItem => ({
    kind: 'view',
    name: viewName,
    columns: selected.map(({ name, type }) => ({ name, type })),
    sql: `${before}select\n  ${selected.map((one) => `${one.sql} as ${quoteIdent(one.name)}`).join(',\n  ')}\n${from}`,
  });
  const bothViews = (viewName: string, from: string): CatalogueItem[] => [
    view(
      `${viewName}_${EXACT}`,
      columns.map((column) => ({ ...column, type: storedType(column.type) })),
      from,
      `${query.withClause}\n`,
    ),
    view(
      viewName,
      columns.map((column) => ({ name: column.name, ...typed(quoteIdent(column.name), column.type) })),
      `from ${quoteIdent(`${viewName}_${EXACT}`)}`,
    ),
  ];

  return [
    linesTable(`${name}_entries`, root + layout.entries(table.id)),
    ...query.changes.map(
      (change): CatalogueItem => ({
        kind: 'parquet',
        name: `${name}_${change}`,
        columns: stored.map((field) => ({ name: field.name, type: STORED_TYPES[field.encoding] })),
        location: root + layout.files(table.id, change),
      }),
    ),
    ...bothViews(name, query.fromClause),
    ...Object.entries(query.moreViews ?? {}).flatMap(([suffix, from]) =>
      bothViews(takeName(taken, `${name}_${suffix}`, table, [EXACT]), from),
    ),
  ];
}

/** By the rule of the files' columns. Names that are plain already come first, so that they never get a suffix. */
function withPlainNames(columns: readonly Selected[]): Selected[] {
  const isPlain = ({ name }: Selected): boolean => /^[a-z][a-z\d_]*$/.test(name);
  const ordered = columns.filter((one) => !isOwnColumn(one)).sort((a, b) => Number(isPlain(b)) - Number(isPlain(a)));
  const fields = fieldsOf([{ columns: ordered.map((column, id) => ({ ...column, id })) }]);
  return columns.map((column) => ({ ...column, name: fields[ordered.indexOf(column)]?.name ?? column.name }));
}
