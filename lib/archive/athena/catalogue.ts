import { z } from 'zod';
import type { Column } from '../../database/database.js';
import { quoteIdent, sql } from '../../database/sql.js';
import { batchSchema, isOwnColumn } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { identitySchema } from '../format/entries.js';
import { fieldsOf, fileFields } from '../format/fields.js';
import { CHANGES, JOURNAL, Layout } from '../format/layout.js';
import type { ArchiveSession } from '../write/write.js';
import { type ArchivedTable, historyQuery, type Selected } from './history-query.js';
import { STORED_TYPES, storedType, typed } from './values.js';
import { JOURNAL_TABLE } from './version-steps.js';

/** A table over a folder of the archive, or a view. Types are spelt as in Trino. */
export type CatalogueItem = { readonly name: string; readonly columns: readonly Column[] } & (
  | { readonly kind: 'parquet' | 'lines'; readonly location: string }
  | { readonly kind: 'view'; readonly sql: string }
);

const EXACT = 'exact';
const SUFFIXES = [...CHANGES, 'entries', EXACT];
const LONGEST_NAME = 200;

const archivedSchema = z.object({ table: identitySchema, batches: z.array(batchSchema), last: batchSchema });

/** What a query engine needs to read a scope's archive, each item after those it reads. Only shapes change it. */
export async function catalogueOf({
  database,
  scope,
}: Pick<ArchiveSession, 'database' | 'scope'>): Promise<CatalogueItem[]> {
  // The end marker is recorded as it was written, and wanted as the table spells it.
  const archived = sql`
    select jsonb_build_object(
      'table', annals.table_json(history) - 'last',
      'last', annals.batch_json(last) || jsonb_build_object('marker', (
        select case
          when type like 'timestamp% with time zone' then last.marker::timestamptz::text
          when type like 'timestamp%' then last.marker::timestamp::text
          when type = 'date' then last.marker::date::text
          else last.marker
        end
        from jsonb_to_recordset(last.columns) as columns (role text, type text)
        where role = 'valid_to'
      )),
      'batches', array(
        select annals.batch_json(batch) from annals.batches as batch
        where table_id = history.id and number <= last.number
          and (number in (1, last.number) or operations @> '[{"op": "add"}]' or operations @> '[{"op": "retype"}]')
        order by number
      )
    )
    from annals.tables as history
    join annals.archive_heads as head on (head.scope_id, head.chain) = (history.scope_id, history.id::text)
    join annals.batches as last on (last.table_id, last.number) = (history.id, head.number)
    join annals.batches as first on (first.table_id, first.number) = (history.id, 1)
    where history.scope_id = ${scope.id}::uuid
    order by first.committed_at, history.id`;

  const tables = await readJson(database, archived, archivedSchema);
  const [root, layout] = [`${scope.archive}/`, new Layout(scope)];
  const hasReport = tables.some(({ table }) => table.kind === 'report');
  const shared = hasReport ? [linesTable(JOURNAL_TABLE, root + layout.entries(JOURNAL))] : [];

  // The oldest table keeps a name that two would share.
  const taken = new Set(shared.map(({ name }) => name));
  const items = tables.flatMap(({ table, batches, last }) => {
    const plain = table.name.toLowerCase().replace(/\W/g, '_').slice(0, LONGEST_NAME);
    const namesFrom = (name: string): string[] => [name, ...SUFFIXES.map((suffix) => `${name}_${suffix}`)];
    const name = namesFrom(plain).some((one) => taken.has(one)) ? `${plain}_${table.id.slice(0, 8)}` : plain;
    for (const one of namesFrom(name)) taken.add(one);
    const withFields = batches.map((batch, index) => ({ ...batch, fields: fieldsOf(batches.slice(0, index + 1)) }));
    return itemsOf(name, { table, last, batches: withFields }, root, layout);
  });
  return [...shared, ...items];
}

function linesTable(name: string, location: string): CatalogueItem {
  return { kind: 'lines', name, columns: [{ name: 'line', type: 'varchar' }], location };
}

function itemsOf(name: string, archived: ArchivedTable, root: string, layout: Layout): CatalogueItem[] {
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
    view(
      `${name}_${EXACT}`,
      columns.map((column) => ({ ...column, type: storedType(column.type) })),
      query.fromClause,
      `${query.withClause}\n`,
    ),
    view(
      name,
      columns.map((column) => ({ name: column.name, ...typed(quoteIdent(column.name), column.type) })),
      `from ${quoteIdent(`${name}_${EXACT}`)}`,
    ),
  ];
}

/** By the rule of the files' columns. Names that are plain already come first, so that they are never the ones to yield. */
function withPlainNames(columns: readonly Selected[]): Selected[] {
  const isPlain = ({ name }: Selected): boolean => /^[a-z][a-z\d_]*$/.test(name);
  const inTurn = columns.filter((one) => !isOwnColumn(one)).sort((a, b) => Number(isPlain(b)) - Number(isPlain(a)));
  const fields = fieldsOf([{ columns: inTurn.map((column, id) => ({ ...column, id, fed: true })) }]);
  return columns.map((column) => ({ ...column, name: fields[inTurn.indexOf(column)]?.name ?? column.name }));
}
