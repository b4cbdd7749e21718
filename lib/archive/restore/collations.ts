import { describeRelation, ident, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { Collation, ColumnCollation } from '../../ledger/archive-records.js';
import type { Batch, TableIdentity } from '../../ledger/batches.js';
import { attempt, run, type Step, warn, when } from '../../ledger/steps.js';

/** The server lacks the provider or the locale, or the schema is one that we may not write. */
const CANNOT_MAKE_COLLATION = ['0A000', '22023', '42501', '3F000'];

export function collationExists(collation: Collation): Sql {
  return sql`to_regcollation(${qualified(collation).text}) is not null`;
}

/** Makes a collation that the database lacks. If it cannot, it warns that `user` is without it. */
export function makeCollationSteps(collation: Collation, user: string): Step[] {
  const { provider, locale, deterministic } = collation;
  const creation = sql`
    create collation ${qualified(collation)} (provider = ${provider}, locale = ${locale}, deterministic = ${deterministic})`;
  const message =
    `${user} had the collation ${describeRelation(collation)}, which this server lacks, so it may sort otherwise. ` +
    'Install that, and give it the collation yourself.';
  return when(sql`not ${collationExists(collation)}`, [
    attempt(creation, CANNOT_MAKE_COLLATION),
    warn('collation_missing', message),
  ]);
}

/** Gives a rebuilt table its columns' collations, which decide how models sort and compare. No row is rewritten. */
export function collationSteps(table: TableIdentity, last: Batch, collations: readonly ColumnCollation[]): Step[] {
  return collations.flatMap((collation) => {
    const column = last.columns.find(({ id }) => id === collation.column);
    if (!column) return [];
    const alteration = sql`
      alter table ${qualified(table.relation)}
      alter ${ident(column.name)} type ${raw(column.type)} collate ${qualified(collation)}`;
    return [
      ...makeCollationSteps(collation, `${table.name}.${column.name}`),
      ...when(collationExists(collation), [run(alteration)]),
    ];
  });
}
