import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Column } from '../../database/database.js';
import type { NodeContext } from '../../engine/context.js';
import { contractedProperties, contractedType } from '../../engine/files/contract-types.js';
import { typeFile } from '../../engine/files/type-file.js';
import { AnnalsError, messageOf } from '../../errors.js';
import type { Cell } from '../../files/cells/column.js';
import { fitsType, numberType } from '../../files/cells/numbers.js';
import type { WantedColumn } from '../../files/cells/type-cells.js';
import { matchHeaders } from '../../files/table/headers.js';
import { readTable } from '../../files/table/read-table.js';
import type { Table } from '../../files/table/table.js';
import { isNumber } from '../../history/column-types.js';
import type { Target } from '../../ledger/describe.js';
import type { SeedNode } from '../../project/manifest.js';
import { typeIn } from './column-types.js';
import { earlierColumns } from './earlier-columns.js';

export interface SeedRows {
  readonly columns: readonly Column[];
  /** For each column, its type as `create table` takes it, which may go on with constraints. */
  readonly declarations: readonly string[];
  readonly rows: readonly Cell[][];
  readonly warnings: readonly string[];
}

interface SeedColumn extends WantedColumn {
  readonly declaration?: string | undefined;
  /** The number type that it had. It keeps that, unless the new values need a wider one. */
  readonly widens?: string;
}

const INFERRED_NUMBERS = ['integer', 'bigint', 'double precision'];

/** A reload keeps the table's types, as in dbt. So does a seed that recorded history reads. */
export async function readSeed(
  node: SeedNode,
  context: NodeContext,
  target: Target,
  reloads: boolean,
): Promise<SeedRows> {
  const file = node.path;
  const bytes = await readFile(join(context.project.root, file)).catch((error: unknown) => {
    throw new AnnalsError('unreadable_file', `The seed cannot be read: ${messageOf(error)}`, { location: { file } });
  });
  const table = await readTable(bytes, { ...node, file, use: 'seed' });
  const wanted = reloads ? columnsInTable(node, table, target) : await newColumns(node, context, table, target);
  const { rows, columns: typed } = await typeFile(context, table, wanted);
  const columns = typed.map((column, index) => {
    const earlier = wanted[index]?.widens;
    if (earlier === undefined) return column;
    const numbers = rows.flatMap((row) => row[index] ?? []);
    return { ...column, type: numbers.every((number) => fitsType(earlier, number)) ? earlier : numberType(numbers) };
  });
  const declarations = columns.map(({ type }, index) => wanted[index]?.declaration ?? type);
  return { columns, declarations, rows, warnings: table.warnings };
}

function columnsInTable(node: SeedNode, table: Table, target: Target): SeedColumn[] {
  const declared = matchHeaders(table, Object.keys(node.columnTypes));
  return matchColumns(table, target.columns).map((column, index) => {
    if (column) {
      const wasInferred = declared[index] === undefined;
      const otherFix = `${wasInferred ? '' : 'change its column_types and '}run with --full-refresh to choose the types again`;
      return { name: column.name, type: column.type, wasInferred, otherFix };
    }
    throw new AnnalsError(
      'schema_changed',
      `The file has the column ${table.header[index]}, and its table does not. Rebuild it: annals seed --select ${node.name} --full-refresh`,
      { location: { file: node.path, line: table.headerLine } },
    );
  });
}

async function newColumns(node: SeedNode, context: NodeContext, table: Table, target: Target): Promise<SeedColumn[]> {
  const { own, ofHistory } = await earlierColumns(node, context, target);
  const properties = contractedProperties(context.project.manifest, node.id);
  const declared = matchHeaders(table, Object.keys(node.columnTypes));
  const contracted = matchHeaders(
    table,
    properties.map(({ column }) => column),
  );
  const kept = matchColumns(table, own);
  const columns: SeedColumn[] = [];
  for (const [index, header] of table.header.entries()) {
    const [earlier, declaredName] = [kept[index], declared[index]];
    const isInHistory = ofHistory.some(({ name }) => name === header);
    const known = isInHistory ? header : (earlier?.name ?? declaredName ?? contracted[index]);
    const name = columnName(node, table, known ?? header);
    const declaration = declaredName === undefined ? undefined : node.columnTypes[declaredName];
    if (declaration !== undefined) {
      columns.push({ name, type: typeIn(declaration), declaration, otherFix: 'name another type in column_types' });
    } else if (earlier) columns.push(asEarlier(name, earlier.type));
    else {
      const property = properties.find(({ column }) => column === contracted[index]);
      const type = await contractedType(context, property, table, index);
      const wasNumber = ofHistory.some((column) => column.name === name && isNumber(column.type));
      columns.push(type === undefined ? { name, wasInferred: wasNumber } : { name, type });
    }
  }
  return columns;
}

function asEarlier(name: string, type: string): SeedColumn {
  const otherFix = 'name another type in column_types: recorded history reads this seed, so it keeps its types';
  const column = { name, type, wasInferred: true, otherFix };
  return INFERRED_NUMBERS.includes(type) ? { ...column, type: 'numeric', widens: type } : column;
}

function matchColumns(table: Table, columns: readonly Column[]): (Column | undefined)[] {
  const names = columns.map(({ name }) => name);
  return matchHeaders(table, names).map((match) => columns.find(({ name }) => name === match));
}

function columnName({ quoteColumns, path }: SeedNode, { headerLine }: Table, name: string): string {
  if (Buffer.byteLength(name) > 63) {
    throw new AnnalsError('name_too_long', `PostgreSQL keeps 63 bytes of a column's name. Shorten "${name}".`, {
      location: { file: path, line: headerLine },
    });
  }
  return quoteColumns === false ? name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : name;
}
