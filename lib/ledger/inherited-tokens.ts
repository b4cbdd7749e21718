/** Tokens that outlive the batch which recorded them: in a node's next history, and where that batch is lost. */
import { z } from 'zod';
import { json, sql } from '../database/sql.js';
import type { LedgerRecord } from './archive-records.js';
import { run, type Step } from './steps.js';
import { tiedRuleSchema } from './tokens.js';

/** The rules of a history that the node had before, with the columns whose ids they name. */
export const earlierTokensSchema = z.object({
  tableId: z.string(),
  columns: z.array(z.object({ id: z.number(), name: z.string() })),
  rules: z.array(tiedRuleSchema),
});

/** For the first batch of `to`. `ids` has its columns' ids by those that they had in `from`. */
export function inheritTokens(from: string, to: string, ids: Readonly<Record<number, number>>): Step {
  return run(sql`select annals.inherit_tokens(${from}::uuid, ${to}::uuid, ${json(ids)})`);
}

/** Adds the record of a lost batch to one that was restored. Safe to repeat. */
export function salvageTokens({ content }: LedgerRecord, batch: number): Step {
  const record = json({ ...content, batch });
  return run(sql`select annals.add_tokens(jsonb_populate_record(null::annals.token_erasures, ${record}))`);
}
