/** A seed's file keeps an erased person, so each load repeats the erasures in its uploaded rows. */
import type { Column } from '../../database/database.js';
import { anyOf, ident, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { isText } from '../../history/column-types.js';
import { asTokenColumns, spelt, type TokenColumn, uploadTokenStep, withTokens } from '../../history/tokens.js';
import { deleteFromUpload } from '../../ledger/erased-contents.js';
import { giveSeedTokens } from '../../ledger/later-erasures.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { placeOf, readSeedErasures, type TokenErasure } from '../../ledger/token-erasures.js';
import { isTiedBy } from '../../ledger/tokens.js';

type SeedColumn = TokenColumn & { readonly position: number };

export async function repeatErasures(
  node: string,
  { database, scope }: NodeContext,
  upload: string,
  columns: readonly Column[],
): Promise<Step[]> {
  const erasures = await readSeedErasures(database, scope.id, node);
  // The snapshot is made from such a column, so its value under another key is someone else's.
  const own = erasures.flatMap(({ rules, changed }) =>
    (changed.columns ?? []).filter(({ id }) => rules.some(({ column, reach }) => column === id && reach === 'own')),
  );
  const isSearched = ({ name, type }: Column): boolean => isText(type) && !own.some((one) => one.name === name);
  return named(
    'repeat the erasures in the rows',
    ...erasures.map((erasure) => repeatErasure(erasure, upload, columns)),
    giveSeedTokens(scope.id, upload, columns, isSearched),
  );
}

/** For a plan, which uploads nothing: `rows`, a relation with these columns, as the erasures' own rules leave it. */
export function withoutErasedRows(erasures: readonly TokenErasure[], now: readonly Column[], rows: Sql): Sql {
  return erasures.reduce((soFar, erasure) => {
    const known = columnsOfRules(erasure, now);
    if (erasure.changed.deleted) {
      const isTied = anyOf(deletedRows(erasure, known, ({ name }) => ident(name)));
      return sql`(select * from ${soFar} as annals_seed where (${isTied}) is not true)`;
    }
    return withTokens({ ...placeOf(erasure), rules: erasure.rules }, asTokenColumns(now, known), soFar);
  }, rows);
}

function repeatErasure(erasure: TokenErasure, upload: string, now: readonly Column[]): Step[] {
  const columns = columnsOfRules(erasure, now);
  if (!erasure.changed.deleted)
    return [uploadTokenStep({ ...placeOf(erasure), rules: erasure.rules }, upload, columns)];
  const conditions = deletedRows(erasure, columns, ({ position, type }) => sql`(cells->>${position})::${raw(type)}`);
  return conditions.map((isTied) => run(deleteFromUpload(upload, isTied)));
}

/** The rules go by the columns that the seed had then, which are found again by their names. */
function columnsOfRules(erasure: TokenErasure, now: readonly Column[]): SeedColumn[] {
  return (erasure.changed.columns ?? []).flatMap(({ id, name, type }) => {
    const position = now.findIndex((column) => column.name === name);
    const current = now[position]?.type;
    const hasRule = erasure.rules.some(({ column }) => column === id) && !erasure.changed.deleted;
    // A token may not fit another type.
    const fits = current !== undefined && (current === type || isText(current) || !hasRule);
    return fits ? { id, name, type: current, position } : [];
  });
}

/** A condition for each tie whose columns the seed still has. */
function deletedRows(
  erasure: TokenErasure,
  columns: readonly SeedColumn[],
  cellOf: (column: SeedColumn) => Sql,
): Sql[] {
  return erasure.rules.flatMap((rule) => {
    const tie = rule.tie.flatMap((id) => columns.filter((column) => column.id === id));
    const parts = tie.map((column) => spelt(cellOf(column), column.type));
    return tie.length === rule.tie.length ? isTiedBy(placeOf(erasure), rule, parts) : [];
  });
}
