import { ident, join, type Sql, sql } from '../../database/sql.js';
import { converted, refuseInexact } from '../../engine/exact-casts.js';
import { named, run, type Step } from '../../ledger/steps.js';
import type { ActiveTransfer } from '../active-transfer.js';
import { ROWS, refuseBadKeys } from './merge.js';
import { type ColumnMapping, isCheckedKey } from './table.js';

/** Rows that have reached the target's database. */
export interface LoadedRows {
  readonly table: Sql;
  readonly mappings: readonly ColumnMapping[];
  /** A mapping's column in `table`: text if it is still to be converted. */
  readonly cell: (mapping: ColumnMapping, index: number) => Sql;
}

export function typedRows({ table, mappings, cell }: LoadedRows): Sql {
  const cells = mappings.map((mapping, index) => {
    const value = cell(mapping, index);
    return sql`${mapping.isConverted ? converted(value, mapping.target) : value} as ${ident(mapping.name)}`;
  });
  return sql`select ${join(cells)} from ${table}`;
}

/** Makes `ROWS`, or fails on a value or a key that the target cannot take. */
export function defineRows(transfer: ActiveTransfer, loaded: LoadedRows, key: readonly string[]): Step[] {
  const { table, mappings, cell } = loaded;
  const isKeyConverted = mappings.some(({ name, isConverted }) => isConverted && key.includes(name));
  const needsTable = key.length === 0 || mappings.some(({ isConverted }) => isConverted);
  return [
    ...named(
      "convert the rows to the target's types",
      mappings.flatMap((mapping, index) =>
        mapping.isConverted ? refuseInexact(table, cell(mapping, index), mapping.target) : [],
      ),
      needsTable
        ? [run(sql`create temp table annals_rows on commit drop as ${typedRows(loaded)}`), run(sql`analyze ${ROWS}`)]
        : run(sql`create temp view annals_rows as ${typedRows(loaded)}`),
    ),
    ...(isCheckedKey(transfer, key) && !isKeyConverted ? [] : refuseBadKeys(ROWS, key)),
  ];
}
