/**
 * History under `--empty`. It is left as it is. Where it does not exist yet, a placeholder lets the models below it be
 * built, and the first real run still finds no table, and so loads everything.
 */
import type { Column } from '../database/database.js';
import { qualified, type Relation, sql } from '../database/sql.js';
import { withViewsAside } from '../ledger/dependent-views.js';
import type { Description } from '../ledger/describe.js';
import { createPlaceholder } from '../ledger/empty.js';
import type { Warning } from '../ledger/entries.js';
import { named, run, type Step, verdict, warn } from '../ledger/steps.js';

export const LEFT_ALONE: Warning = {
  code: 'left_alone',
  message: 'Left as it is: --empty writes no history and transfers no rows.',
};

/** All that a node of history does. `columns` are those of a table that does not exist yet. */
export function leaveHistory(relation: Relation, columns: readonly Column[] | undefined): Step[] {
  return named(
    'leave the history as it is',
    columns ? createPlaceholder(relation, columns) : [],
    warn(LEFT_ALONE.code, LEFT_ALONE.message),
    verdict('emptied_input', sql`select 'skipped', null`),
  );
}

/** Wraps the steps that create a relation. `describe` has told their planner that there is none. */
export function inPlaceOfPlaceholder(
  relation: Relation,
  { hasPlaceholder }: Pick<Description, 'hasPlaceholder'>,
  steps: readonly Step[],
): readonly Step[] {
  if (!hasPlaceholder) return steps;
  const drop = run(sql`drop view ${qualified(relation)}`);
  return named('replace the view that --empty made', withViewsAside(relation, [drop, ...steps]));
}
