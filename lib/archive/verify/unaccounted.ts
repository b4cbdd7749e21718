import { z } from 'zod';
import { qualified, type Sql, sql } from '../../database/sql.js';
import { counted } from '../../files/text/counted.js';
import type { History } from '../../ledger/batches.js';
import { queryJson } from '../../ledger/json-queries.js';
import { SUPERSEDED_BYTES } from '../../ledger/superseded.js';
import type { DatabaseVerifyContext } from './context.js';
import { checkUnlessOvertaken, type LiveTable } from './overtaken.js';
import { MOST_UNACCOUNTED, SCAN_SETTINGS, unaccountedRows } from './stored-rows.js';

export const ADOPTED_LATER = 'If dbt did that, the next run records it.';

/** A guess, to turn the rows of a step into pages. */
const ROWS_IN_PAGE = 50;

interface Unaccounted {
  readonly fault: string;
  readonly openedBy: number | null;
  readonly rows: number;
}

/** Reports the rows that no batch accounts for. The table and the superseded rows are read a range of pages at a time. */
export async function verifyNoUnaccountedRows(context: DatabaseVerifyContext, table: LiveTable): Promise<void> {
  const { progress, signal } = context;
  const name = `unaccounted ${table.history.id}`;
  const found = progress.keep(name, () => new Map<string, Unaccounted>());
  const starts = await progress.once(`${name} pages`, () => firstPages(context, table.history));
  await progress.each(`${name} ranges`, [...starts.entries()], async ([index, start]) => {
    signal?.throwIfAborted();
    const { result } = await checkUnlessOvertaken(context, table, async (attempt, history) => {
      const pages = inPages(start, starts[index + 1]);
      const query = unaccountedRows(history, { inTable: pages, inSuperseded: pages });
      const { rows } = await attempt.database.execute([query.text], { settings: SCAN_SETTINGS, readOnly: true });
      const groups = rows.map(([fault, openedBy, count]) => ({
        fault: fault ?? '',
        openedBy: openedBy === null ? null : Number(openedBy),
        rows: Number(count),
      }));
      report(attempt, history, groups);
      return groups;
    });
    for (const group of result) {
      const key = `${group.fault} ${group.openedBy}`;
      found.set(key, { ...group, rows: group.rows + (found.get(key)?.rows ?? 0) });
    }
  });
  const rank = ({ openedBy }: Unaccounted): number => openedBy ?? Number.MAX_SAFE_INTEGER;
  const inOrder = [...found.values()].sort((a, b) => rank(a) - rank(b) || a.fault.localeCompare(b.fault));
  report(context, table.history, inOrder.slice(0, MOST_UNACCOUNTED));
}

async function firstPages({ database, progress }: DatabaseVerifyContext, { relation }: History): Promise<number[]> {
  if (!progress.isInSteps) return [0];
  const size = sql`
    greatest(pg_relation_size(${qualified(relation).text}::regclass), ${SUPERSEDED_BYTES}) / current_setting('block_size')::integer`;
  const pages = await queryJson(database, size, z.number());
  const atOnce = Math.ceil(progress.stepRows / ROWS_IN_PAGE);
  return Array.from({ length: Math.ceil(Math.max(pages, 1) / atOnce) }, (_, index) => index * atOnce);
}

function inPages(start: number, end: number | undefined): Sql {
  const from = start === 0 ? sql`true` : sql`ctid >= ${`(${start},0)`}::tid`;
  return end === undefined ? from : sql`${from} and ctid < ${`(${end},0)`}::tid`;
}

function report({ findings }: DatabaseVerifyContext, history: History, groups: readonly Unaccounted[]): void {
  for (const { fault, openedBy, rows } of groups) {
    const some = counted(rows, 'row was', 'rows were');
    const place = { table: history.name, batch: openedBy ?? history.last.number };
    if (fault === 'added')
      findings.problem('rows_added', place, `${some} added after it, outside annals. ${ADOPTED_LATER}`);
    else if (fault === 'closed')
      findings.problem('rows_closed', place, `${some} closed or replaced outside annals. ${ADOPTED_LATER}`);
    else findings.problem('rows_changed', place, `${some} given the number of a batch that the ledger does not have.`);
  }
}
