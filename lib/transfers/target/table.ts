import { z } from 'zod';
import { columnsOfTable, type TableColumn } from '../../contracts/checks/columns.js';
import type { Database } from '../../database/database.js';
import { describeRelation, type Relation, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { OPENED_BY } from '../../ledger/batches.js';
import { queryJson } from '../../ledger/json-queries.js';
import type { ActiveTransfer, Stage } from '../active-transfer.js';

const factsSchema = z.object({
  isTable: z.boolean(),
  isHistory: z.boolean(),
  comment: z.string().nullable(),
  primaryKey: z.array(z.string()),
  primaryKeyName: z.string().nullable(),
});

export interface TargetTable extends z.infer<typeof factsSchema> {
  readonly columns: readonly TableColumn[];
}

/** A source column and its column in the target. One whose type changes is sent as text, and is then converted exactly or refused. */
export interface ColumnMapping {
  readonly name: string;
  readonly target: TableColumn;
  readonly isConverted: boolean;
}

/**
 * A PostgreSQL target as it is now, or nothing if it does not exist. A connection may lead to a database that keeps
 * history, this one included, so history is told by its columns: ours, or dbt's unless the source has them too.
 */
export async function inspectTarget(
  { node }: ActiveTransfer,
  database: Database,
  relation: Relation,
  stage: Stage,
): Promise<TargetTable | undefined> {
  const facts = await queryJson(
    database,
    sql`
      select jsonb_build_object(
        'isTable', relkind in ('r', 'p'),
        'isHistory', exists (select from pg_attribute where attrelid = class.oid and attname = ${OPENED_BY}::name),
        'comment', obj_description(class.oid, 'pg_class'),
        'primaryKeyName', (select conname from pg_constraint where conrelid = class.oid and contype = 'p'),
        'primaryKey', array(
          select attname from pg_constraint
          cross join unnest(conkey) with ordinality as part (number, place)
          join pg_attribute on attrelid = conrelid and attnum = number
          where conrelid = class.oid and contype = 'p'
          order by place
        )
      )
      from pg_class as class join pg_namespace as namespace on namespace.oid = relnamespace
      where nspname = ${relation.schema}::name and relname = ${relation.name}::name`,
    factsSchema.nullable(),
  );
  const columns = (await columnsOfTable(database, relation)) ?? [];
  const hasDbtId = (some: readonly TableColumn[]): boolean => some.some(({ name }) => name === 'dbt_scd_id');
  const place = describeRelation(relation);
  if (relation.schema === 'annals' || facts?.isHistory || (hasDbtId(columns) && !hasDbtId(stage.columns))) {
    throw new AnnalsError(
      'history_protected',
      `${place} holds history, and the transfer ${node.name} would write over it. Name another table.`,
    );
  }
  if (facts && !facts.isTable) throw new AnnalsError('not_a_table', `${place} is no table. Name the table behind it.`);
  return facts ? { ...facts, columns } : undefined;
}

export function mapColumns(
  { node }: ActiveTransfer,
  columns: readonly TableColumn[],
  table: TargetTable,
): ColumnMapping[] {
  return columns.map(({ name, type }) => {
    const target = table.columns.find((column) => column.name === name);
    if (target) return { name, target, isConverted: target.type !== type };
    const fix =
      didYouMean(
        name,
        table.columns.map((column) => column.name),
      ) || ' Add it there.';
    throw new AnnalsError(
      'structure_mismatch',
      `${node.to.label} lacks the column ${name} of ${node.from.label}.${fix}`,
    );
  });
}

/** The transfer's own key, else the contract's, else the target's. Without any, a row is known by all its values. */
export function keyOf(
  { node, contracted }: ActiveTransfer,
  columns: readonly { name: string }[],
  ofTarget: readonly string[],
): readonly string[] {
  const isMoved = (part: string): boolean => columns.some(({ name }) => name === part);
  const key =
    [node.key, contracted?.object.primaryKey ?? [], ofTarget.every(isMoved) ? ofTarget : []].find(
      ({ length }) => length > 0,
    ) ?? [];
  const absent = key.find((part) => !isMoved(part));
  if (absent !== undefined) {
    const names = columns.map(({ name }) => name);
    throw new AnnalsError(
      'structure_mismatch',
      `The key ${absent} is not among the columns that ${node.name} moves.${didYouMean(absent, names)}`,
    );
  }
  if (key.length > 0 || node.deleteStale || node.sql.upsert) return key;
  throw new AnnalsError(
    'no_key',
    `The transfer ${node.name} cannot tell a changed row from a new one. Give it a key or a contract with a primaryKey, or set delete_stale.`,
  );
}

/** Whether the contract's checks have already found these columns unique and never null. */
export function isCheckedKey({ contracted }: ActiveTransfer, key: readonly string[]): boolean {
  const checked = contracted?.object.primaryKey ?? [];
  return checked.length === key.length && key.every((name) => checked.includes(name));
}
