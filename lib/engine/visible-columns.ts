/** Users' SQL as it is sent: without annals' own columns where it reads whole rows of history. */
import type { Column } from '../database/database.js';
import { isSameRelation, join, qualified, type Relation, sql } from '../database/sql.js';
import { hideOwnColumns, type Piece, textOf } from '../history/hide-own-columns.js';
import { isOwnColumn } from '../ledger/batches.js';
import type { Manifest } from '../project/manifest.js';
import type { UserStatement } from './user-sql.js';

/** Gives the same statement if there is nothing to hide. `columnsOf` is called only for what it reads whole. */
export async function withVisibleColumns(
  manifest: Manifest,
  statement: UserStatement,
  columnsOf: (relation: Relation) => Promise<readonly Column[]>,
): Promise<UserStatement> {
  const visible = new Map<string, string[]>();
  for (const piece of hideOwnColumns(statement.sql, mayHaveOwnColumns(manifest)) ?? []) {
    if ('text' in piece) continue;
    const columns = await columnsOf(piece.columnsOf);
    if (!columns.some(isOwnColumn)) continue;
    const names = columns.filter((column) => !isOwnColumn(column)).map(({ name }) => name);
    visible.set(qualified(piece.columnsOf).text, names);
  }
  const pieces = visible.size > 0 && hideOwnColumns(statement.sql, (relation) => visible.has(qualified(relation).text));
  if (!pieces) return statement;

  const texts = pieces.map((piece) => textOf(piece, (relation) => visible.get(qualified(relation).text) ?? []));
  return { sql: texts.join(''), locate: (offset) => statement.locate(originalOffset(pieces, texts, offset)) };
}

/** A hook is rendered before its node makes or changes the table, so the database fills in the columns when it runs. */
export function hookWithVisibleColumns(manifest: Manifest, hook: UserStatement): string {
  const pieces = hideOwnColumns(hook.sql, mayHaveOwnColumns(manifest));
  if (!pieces) return hook.sql;
  const parts = pieces.map((piece) =>
    'text' in piece ? sql`${piece.text}` : sql`annals.visible_columns(${qualified(piece.columnsOf).text})`,
  );
  return sql`select annals.execute_all(array[${join(parts, ' || ')}])`.text;
}

/** An incremental model stays history when its config is loosened, or may have copied the columns in the past. */
function mayHaveOwnColumns({ nodes }: Manifest): (relation: Relation) => boolean {
  return (relation) =>
    Object.values(nodes).some(
      (node) =>
        (node.kind === 'snapshot' || (node.kind === 'model' && node.materialized === 'incremental')) &&
        isSameRelation(node.relation, relation),
    );
}

function originalOffset(pieces: readonly Piece[], texts: readonly string[], offset: number): number {
  let rest = offset;
  for (const [index, piece] of pieces.entries()) {
    const { length } = texts[index] ?? '';
    if (rest < length || index === pieces.length - 1)
      return piece.from + ('text' in piece && piece.isOriginal ? rest : 0);
    rest -= length;
  }
  return 0;
}
