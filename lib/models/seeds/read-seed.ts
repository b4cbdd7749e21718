import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Column } from '../../database/database.js';
import type { NodeContext } from '../../engine/context.js';
import { contractedProperties, contractedType } from '../../engine/files/contract-types.js';
import { typeFile } from '../../engine/files/type-file.js';
import { AnnalsError, messageOf } from '../../errors.js';
import { cellTypeOf, isNumberType } from '../../files/cells/cell-type.js';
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
import { refuseNewLossyNumbers } from './lossy-numbers.js';

interface SeedRows {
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
  const wanted = await (reloads ? columnsInTable : newColumns)(node, context, table, target);
  const { rows, columns: typed, lossyColumns } = await typeFile(context, table, wanted);
  for (const column of lossyColumns) await refuseNewLossyNumbers(context.database, node.relation, target, column);
  const columns = typed.map((column, index) => {
    const earlier = wanted[index]?.widens;
    if (earlier === undefined) return column;
    const numbers = rows.flatMap((row) => row[index] ?? []);
    return { ...column, type: numbers.every((number) => fitsType(earlier, number)) ? earlier : numberType(numbers) };
  });
  const declarations = columns.map(({ type }, index) => wanted[index]?.declaration ?? type);
  return { columns, declarations, rows, warnings: table.warnings };
}

async function columnsInTable(
  node: SeedNode,
  context: NodeContext,
  table: Table,
  target: Target,
): Promise<SeedColumn[]> {
  const declared = declaredColumns(node, table);
  const contracted = await contractedColumns(node, context, table);
  return matchColumns(table, target.columns).map((column, index) => {
    if (!column) {
      throw new AnnalsError(
        'schema_changed',
        `The file has the column ${table.header[index]}, and its table does not. Rebuild it: annals seed --select ${node.name} --full-refresh`,
        { location: { file: node.path, line: table.headerLine } },
      );
    }
    const { name, type } = column;
    const given = declared[index];
    // `text` in column_types does not make the table's integer a declared one.
    const isDeclared = given ? holdsNumbers(given.type) || !holdsNumbers(type) : contracted[index]?.type === type;
    const otherFix = `${given ? 'change its column_types and ' : ''}run with --full-refresh to choose the types again`;
    return { name, type, wasInferred: !isDeclared, otherFix };
  });
}

async function newColumns(node: SeedNode, context: NodeContext, table: Table, target: Target): Promise<SeedColumn[]> {
  const { own, ofHistory } = await earlierColumns(node, context, target);
  const declared = declaredColumns(node, table);
  const contracted = await contractedColumns(node, context, table);
  const kept = matchColumns(table, own);
  return table.header.map((header, index) => {
    const [earlier, given, promised] = [kept[index], declared[index], contracted[index]];
    const isInHistory = ofHistory.some(({ name }) => name === header);
    const known = isInHistory ? header : (earlier ?? given ?? promised)?.name;
    const name = columnName(node, table, known ?? header);
    if (given) return { ...given, name, otherFix: 'name another type in column_types' };
    if (earlier && earlier.type !== promised?.type) return asEarlier(name, earlier.type);
    if (promised?.type !== undefined) return { name, type: promised.type };
    return { name, wasInferred: ofHistory.some((column) => column.name === name && isNumber(column.type)) };
  });
}

/** For each header, what `column_types` says of it. */
function declaredColumns({ columnTypes }: SeedNode, table: Table): ((SeedColumn & Column) | undefined)[] {
  const all = Object.entries(columnTypes).map(([name, declaration]) => ({
    name,
    type: typeIn(declaration),
    declaration,
  }));
  return matchColumns(table, all);
}

/** For each header, what the seed's contract says of it. */
async function contractedColumns(
  node: SeedNode,
  context: NodeContext,
  table: Table,
): Promise<(SeedColumn | undefined)[]> {
  const properties = contractedProperties(context.project.manifest, node.id);
  const named = properties.map((property) => ({ name: property.column, property }));
  const columns: (SeedColumn | undefined)[] = [];
  for (const [index, match] of matchColumns(table, named).entries()) {
    columns.push(match && { name: match.name, type: await contractedType(context, match.property, table, index) });
  }
  return columns;
}

function holdsNumbers(type: string): boolean {
  return isNumberType(cellTypeOf(type));
}

function asEarlier(name: string, type: string): SeedColumn {
  const otherFix = 'name another type in column_types: recorded history reads this seed, so it keeps its types';
  const column = { name, type, wasInferred: true, otherFix };
  return INFERRED_NUMBERS.includes(type) ? { ...column, type: 'numeric', widens: type } : column;
}

function matchColumns<Named extends { name: string }>(table: Table, columns: readonly Named[]): (Named | undefined)[] {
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
