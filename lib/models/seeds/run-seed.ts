import { readFile } from 'node:fs/promises';
import { join as joinPath } from 'node:path';
import type { Column } from '../../database/database.js';
import { ident, join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { materialize } from '../../engine/materialize.js';
import { emptyTable, keepDefinitions, replaceTable, selectColumns } from '../../engine/replace.js';
import { configuredIndexes, grantsAndComments } from '../../engine/table-options.js';
import { AnnalsError, messageOf } from '../../errors.js';
import { type Csv, readCsv } from '../../files/csv/csv.js';
import { typeSeed } from '../../files/seeds/table.js';
import { refuseHistory } from '../../history/claim.js';
import type { Target } from '../../ledger/describe.js';
import { named, note, run, type Step, warn } from '../../ledger/steps.js';
import { expectUpload, keepUpload, pruneUploads, uploadedRows, uploadRows } from '../../ledger/uploads.js';
import { edgesOf, reach } from '../../project/edges.js';
import type { Manifest, SeedNode } from '../../project/manifest.js';
import { typeIn } from './column-types.js';

export function runSeed(node: SeedNode, context: NodeContext): Promise<Ending> {
  const { root, manifest } = context.project;
  return materialize(node, context, {
    materialized: 'seed',
    plan: async ({ target }) => {
      refuseHistory(node.name, target);
      const csv = await readSeed(root, node);
      const reloads = target.kind === 'table' && !(node.fullRefresh ?? context.fullRefresh);
      const names = csv.header.map((name) => columnName(node, name));
      const tableTypes = reloads ? typesInTable(node, csv.header, target) : [];
      const declared = new Map(Object.entries(node.columnTypes));
      const typed = typeSeed(csv, {
        file: node.path,
        columnTypes: Object.fromEntries([...declared].map(([name, declaration]) => [name, typeIn(declaration)])),
        tableTypes: Object.fromEntries(tableTypes),
        timezone: manifest.timezone,
      });
      const columns = typed.columns.map(({ type }, index) => ({ name: names[index] ?? '', type }));
      const declarations = typed.columns.map(({ name, type }) => declared.get(name) ?? type);
      const upload = await uploadRows(context.database, typed.rows);
      return {
        upload: upload.hash,
        steps: [
          ...named('check that the uploaded rows are there', expectUpload(upload)),
          ...named(
            "pass on the file's warnings",
            typed.warnings.map((message) => warn('seed_file', message)),
          ),
          ...(reloads
            ? named('empty the table', emptyTable(node.relation))
            : createTable(node, target, columns, declarations)),
          ...named(
            'insert the rows',
            run(
              sql`
              insert into ${qualified(node.relation)} (${selectColumns(columns)})
              select ${join(columns.map(cellAs))} from ${uploadedRows(upload.hash)} as uploaded`,
              { entryCounts: ['opened'] },
            ),
          ),
          ...(reloads ? keepDefinitions(target) : configuredIndexes(node)),
          ...grantsAndComments(node, 'table', columns),
          ...named(
            "record the seed's columns and rows",
            note('columns', sql`select ${json(columns)}`),
            feedsReport(manifest, node.id) ? keepUpload(upload.hash) : [],
            pruneUploads(context.scope.id, node.id, upload),
          ),
        ],
      };
    },
  });
}

async function readSeed(root: string, { path, delimiter }: SeedNode): Promise<Csv> {
  const bytes = await readFile(joinPath(root, path)).catch((error: unknown) => {
    throw new AnnalsError('unreadable_file', `The seed cannot be read: ${messageOf(error)}`, {
      location: { file: path },
    });
  });
  return readCsv(bytes, { file: path, nullRows: true, ...(delimiter === undefined ? {} : { delimiter }) });
}

function columnName({ quoteColumns, path }: SeedNode, header: string): string {
  if (Buffer.byteLength(header) > 63) {
    throw new AnnalsError('name_too_long', `PostgreSQL keeps 63 bytes of a column's name. Shorten "${header}".`, {
      location: { file: path, line: 1 },
    });
  }
  return quoteColumns === false ? header.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : header;
}

/** A reload keeps the table and its types, as in dbt. */
function typesInTable(node: SeedNode, header: readonly string[], target: Target): [string, string][] {
  return header.map((name) => {
    const column = target.columns.find((candidate) => candidate.name === columnName(node, name));
    if (column) return [name, column.type];
    throw new AnnalsError(
      'schema_changed',
      `The file has the column ${name}, and its table does not. Rebuild it: annals seed --select ${node.name} --full-refresh`,
      { location: { file: node.path, line: 1 } },
    );
  });
}

function createTable(
  node: SeedNode,
  target: Target,
  columns: readonly Column[],
  declarations: readonly string[],
): Step[] {
  const nulls = columns.map(({ name, type }) => sql`null::${raw(type)} as ${ident(name)}`);
  const definitions = columns.map(({ name, type }, index) => sql`${ident(name)} ${raw(declarations[index] ?? type)}`);
  const hasClauses = columns.some(({ type }, index) => type !== declarations[index]);
  return replaceTable(node, target, {
    columns,
    rows: sql`select ${join(nulls)} where false`,
    definitions: hasClauses ? definitions : undefined,
  });
}

/** A cast would cut a string short, where the insert refuses it. */
function cellAs({ type }: Column, index: number): Sql {
  return /^\s*(var)?char[^[]*$/i.test(type) ? sql`cells->>${index}` : sql`(cells->>${index})::${raw(type)}`;
}

/** Whether a report's logic may come to need this seed. Behind a snapshot it is data, which the snapshot keeps. */
function feedsReport(manifest: Manifest, seed: string): boolean {
  const kindOf = (id: string): string | undefined => manifest.nodes[id]?.kind;
  const onward = new Map([...edgesOf(manifest).children].filter(([id]) => id === seed || kindOf(id) === 'model'));
  return [...reach([seed], onward)].some((id) => kindOf(id) === 'report');
}
