/**
 * A new seed keeps `0100` or `10%` as text. A column that has held numbers keeps its type, so there such a cell is refused,
 * unless dbt or an earlier release has loaded it already and figures rest on that number.
 */
import { z } from 'zod';
import type { Database } from '../../database/database.js';
import { ident, qualified, type Relation, sql, textList } from '../../database/sql.js';
import { cellError, warnOfCell } from '../../files/cells/column.js';
import { findLossyNumber } from '../../files/cells/numbers.js';
import type { LossyColumn } from '../../files/cells/type-cells.js';
import { isNumber } from '../../history/column-types.js';
import type { Target } from '../../ledger/describe.js';
import { queryJson } from '../../ledger/json-queries.js';

const KEEP_AS_TEXT = 'To keep it as written, set its column_types to text and run with --full-refresh.';

/** Without the table there is nothing to compare with, and the column is read as recorded history has read it. */
export async function refuseNewLossyNumbers(
  database: Database,
  relation: Relation,
  target: Target,
  column: LossyColumn,
): Promise<void> {
  const { name, cells, numbers } = column;
  const isStored = target.columns.some((stored) => stored.name === name && isNumber(stored.type));
  const among = isStored ? await isNewIn(database, relation, column) : () => false;
  const added = findLossyNumber(cells, numbers, { codes: true, among });
  if (added < 0) {
    const row = findLossyNumber(cells, numbers, { codes: true });
    return warnOfCell(column, row, `was read as ${numbers[row]}, as before. ${KEEP_AS_TEXT}`);
  }
  const isOnlyCodes = findLossyNumber(cells, numbers, { codes: false }) < 0;
  const problem =
    `would become ${numbers[added]}, since the column has held numbers. ${KEEP_AS_TEXT} ` +
    `If it is a number, write it as a plain one${isOnlyCodes ? ', or give the column a number type in column_types' : ''}.`;
  throw cellError(column, added, 'seed_type_mismatch', problem);
}

/** Whether the table lacks a row's number, or has it less often than a file that spells it in two ways. */
async function isNewIn(
  database: Database,
  relation: Relation,
  { name, cells, numbers }: LossyColumn,
): Promise<(row: number) => boolean> {
  const spellings = new Map<string | null, (string | null)[]>();
  for (const [row, number] of numbers.entries()) {
    const ofNumber = spellings.get(number) ?? [];
    ofNumber.push(cells[row] ?? null);
    spellings.set(number, ofNumber);
  }
  const respelt = [...spellings].flatMap(([number, written]) =>
    number !== null && written.some((cell) => cell !== number) ? number : [],
  );
  const query = sql`
    select coalesce(jsonb_object_agg(number, times), '{}') from (
      select given.number, count(*) as times
      from unnest(${textList(respelt)}) as given (number)
      join ${qualified(relation)} as stored on stored.${ident(name)}::text::numeric = given.number::numeric
      group by given.number
    ) as counted`;
  const stored = await queryJson(database, query, z.record(z.string(), z.number()));
  const isNew = (number: string): boolean => {
    const [times = 0, written = []] = [stored[number], spellings.get(number)];
    return times === 0 || (times < written.length && new Set(written).size > 1);
  };
  const added = new Set<string | null>(respelt.filter(isNew));
  return (row) => added.has(numbers[row] ?? null);
}
