import { describeRelation, ident, qualified, raw, sql } from '../../database/sql.js';
import { isUsersType } from '../../history/conversions.js';
import type { ColumnCollation } from '../../ledger/archive-records.js';
import type { Batch, TableIdentity } from '../../ledger/batches.js';
import { attempt, run, type Step, warn, when } from '../../ledger/steps.js';

/** The server lacks the provider or the locale, or the schema is one that we may not write. */
const CANNOT_MAKE_COLLATION = ['0A000', '22023', '42501', '3F000'];

/** A column that went from a user's type to text is text all along: an enum may no longer have the earlier labels. */
export function withLaterTextTypes(batch: Batch, retypings: readonly Batch[]): Batch {
  const later = retypings
    .filter(({ number }) => number > batch.number)
    .flatMap(({ operations }) => operations.filter((one) => one.op === 'retype'));
  const columns = batch.columns.map((column) => {
    const next = later.find((retype) => retype.column === column.id)?.to ?? '';
    return isUsersType(column.type) && ['text', 'text[]'].includes(next) ? { ...column, type: next } : column;
  });
  return { ...batch, columns };
}

/** Gives a rebuilt table its columns' collations, which decide how models sort and compare. No row is rewritten. */
export function collationSteps(table: TableIdentity, last: Batch, collations: readonly ColumnCollation[]): Step[] {
  return collations.flatMap(({ column: id, provider, locale, deterministic, ...collation }) => {
    const column = last.columns.find((candidate) => candidate.id === id);
    if (!column) return [];
    const name = qualified(collation);
    const exists = sql`to_regcollation(${name.text}) is not null`;
    const creation = sql`
      create collation ${name} (provider = ${provider}, locale = ${locale}, deterministic = ${deterministic})`;
    const alteration = sql`
      alter table ${qualified(table.relation)} alter ${ident(column.name)} type ${raw(column.type)} collate ${name}`;
    const message =
      `${table.name}.${column.name} had the collation ${describeRelation(collation)}, which this server lacks, so it may ` +
      'sort otherwise. Install that, and set it with alter table.';
    return [
      ...when(sql`not ${exists}`, [attempt(creation, CANNOT_MAKE_COLLATION), warn('collation_missing', message)]),
      ...when(exists, [run(alteration)]),
    ];
  });
}
