import { ident, quoteIdent, raw, type Sql, sql } from '../database/sql.js';
import { columnsIn, findColumn, isColumnName } from '../engine/expressions.js';
import type { HistoryColumn } from '../ledger/batches.js';
import type { DescribedColumn } from '../ledger/describe.js';

/** A key part, a checked value or `updated_at`: an expression that is evaluated on source and stored rows alike. */
export interface Term {
  /** As the ledger keeps it; a plain column is quoted. */
  readonly text: string;
  readonly value: Sql;
  /** The value in a form that has a true equality. */
  readonly comparable: Sql;
  readonly type: string;
  readonly columns: readonly HistoryColumn[];
}

export type TermType = Pick<DescribedColumn, 'type' | 'comparable'>;

export function columnTerm(column: HistoryColumn, described: readonly DescribedColumn[]): Term {
  const comparable =
    described.find(({ type, base }) => type === column.type || base === column.type)?.comparable ?? true;
  return term(quoteIdent(column.name), ident(column.name), { type: column.type, comparable }, [column]);
}

export function expressionTerm(text: string, type: TermType, columns: readonly HistoryColumn[]): Term {
  // The line break ends a comment that the expression may have.
  return term(text, raw(text.includes('--') ? `(${text}\n)` : `(${text})`), type, columnsIn(text, columns));
}

/** A term of an earlier batch, on the columns as they are now. Nothing if one that it needs is not among them. */
export function earlierTerm(
  text: string,
  then: readonly HistoryColumn[],
  now: readonly HistoryColumn[],
  described: readonly DescribedColumn[],
): Term | undefined {
  if (isColumnName(text)) {
    const column = now.find(({ id }) => id === findColumn(text, then)?.id);
    return column && columnTerm(column, described);
  }
  const intact = columnsIn(text, then).every(({ id, name }) => now.some((one) => one.id === id && one.name === name));
  return intact ? expressionTerm(text, { type: 'text', comparable: true }, now) : undefined;
}

function term(text: string, value: Sql, { type, comparable }: TermType, columns: readonly HistoryColumn[]): Term {
  const asType = type.startsWith('json') ? type.replace('json', 'jsonb') : 'text';
  return { text, value, comparable: comparable ? value : sql`${value}::${raw(asType)}`, type, columns };
}

/** The checked values that are no plain columns. Those are not repeated, since a select list holds only 1,664 values. */
export function selectCheckedExpressions(checked: readonly Term[]): Sql[] {
  return checked.flatMap((one, index) =>
    isPlainColumn(one) ? [] : sql`${one.comparable} as ${checkedName(one, index)}`,
  );
}

/** What a checked value is called on both sides of the comparison. */
export function checkedName(checked: Term, index: number): Sql {
  return isPlainColumn(checked) ? checked.comparable : raw(`annals_check_${index + 1}`);
}

export function isPlainColumn({ comparable, columns: [column] }: Term): boolean {
  return column !== undefined && comparable.text === quoteIdent(column.name);
}
