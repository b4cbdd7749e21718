/** A seed's file keeps an erased person, so each load repeats the erasures in its uploaded rows. */
import type { Column } from '../../database/database.js';
import { raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { isText } from '../../history/column-types.js';
import { spelt, uploadTokenStep } from '../../history/tokens.js';
import { deleteFromUpload } from '../../ledger/erased-contents.js';
import { giveSeedTokens } from '../../ledger/later-erasures.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { placeOf, readSeedErasures, type TokenErasure } from '../../ledger/token-erasures.js';
import { isTiedBy } from '../../ledger/tokens.js';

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

/** The rules go by the columns that the seed had then, which are found again by their names. */
function repeatErasure(erasure: TokenErasure, upload: string, now: readonly Column[]): Step[] {
  const columns = (erasure.changed.columns ?? []).flatMap(({ id, name, type }) => {
    const position = now.findIndex((column) => column.name === name);
    const current = now[position]?.type;
    const hasRule = erasure.rules.some(({ column }) => column === id) && !erasure.changed.deleted;
    // A token may not fit another type.
    const fits = current !== undefined && (current === type || isText(current) || !hasRule);
    return fits ? { id, name, type: current, position } : [];
  });
  if (!erasure.changed.deleted)
    return [uploadTokenStep({ ...placeOf(erasure), rules: erasure.rules }, upload, columns)];

  return erasure.rules.flatMap((rule) => {
    const parts = rule.tie
      .flatMap((id) => columns.filter((column) => column.id === id))
      .map(({ position, type }): Sql => spelt(sql`(cells->>${position})::${raw(type)}`, type));
    return parts.length === rule.tie.length
      ? run(deleteFromUpload(upload, isTiedBy(placeOf(erasure), rule, parts)))
      : [];
  });
}
