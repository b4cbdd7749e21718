/** The record of the erasures that replace values with tokens, and the calls of `functions/tokens.sql`. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { join, json, type Sql, sql } from '../database/sql.js';
import { thisBatch } from './batches.js';
import { hashedColumnSchema } from './erased-keys.js';

/** Which cells of a column get tokens. */
export const tokenRuleSchema = z.object({
  /** The column's id. */
  column: z.number(),
  /**
   * `own`: every value, in the rows that are tied to an erased key. `tied`: the erased values, in those rows.
   * `any`: the distinctive values, in all rows.
   */
  reach: z.enum(['own', 'tied', 'any']),
  /** The ids of the columns that tie a row to the key. */
  tie: z.array(z.number()),
  /** The values are also sought within longer texts. */
  within: z.boolean(),
  /** The column has room for a token of its own for each value that is new since the erasure. */
  derives: z.boolean(),
});

/** `tiedAs` has the columns of the tie as they were at the erasure. */
export const tiedRuleSchema = tokenRuleSchema.extend({ tiedAs: z.array(hashedColumnSchema).optional() });

export type TokenRule = z.infer<typeof tiedRuleSchema>;

export interface RecordedRule extends TokenRule {
  /** The hashes of what the columns of `tie` hold in the tied rows. */
  readonly keys: readonly string[];
  /** The token of a new value, unless the rule `derives` one. */
  readonly fallback: string | null;
}

export interface RecordedToken {
  readonly hash: string;
  readonly token: string;
  readonly isCommon: boolean;
  /** To find the value within a text: a short hash of its first word, how many characters precede that, and its length. */
  readonly word?: string;
  readonly lead?: number;
  readonly length?: number;
}

/** A history table, or another place that was erased together with one. */
export interface TokenPlace {
  readonly tableId: string;
  readonly place?: string;
}

export interface TokenRecord {
  readonly salt: string;
  readonly rules: readonly RecordedRule[];
  readonly tokens: readonly RecordedToken[];
}

/** All of a scope's erasures have one salt, so that equal values get equal tokens. Nothing before the first. */
export async function tokenSalt(database: Database, scopeId: string): Promise<string | undefined> {
  const [row] = await database.query(sql`select salt from ${erasuresOfScope(scopeId)} limit 1`);
  return row?.[0] ?? undefined;
}

export function erasuresOfScope(scopeId: string): Sql {
  return sql`annals.token_erasures where table_id in (select id from annals.tables where scope_id = ${scopeId}::uuid)`;
}

/** For the batch that is being written. */
export function insertTokenErasure({ tableId, place = '' }: TokenPlace, { salt, rules, tokens }: TokenRecord): Sql {
  return sql`
    insert into annals.token_erasures (table_id, batch, place, salt, rules, tokens, changed)
    values (${tableId}::uuid, ${thisBatch({ id: tableId })}, ${place}, ${salt}, ${json(rules)}, ${json(tokens)}, '{}')`;
}

/** True if `parts`, the texts of the columns of the rule's `tie`, are those of an erased key. */
export function isTiedBy({ tableId, place = '' }: TokenPlace, rule: TokenRule, parts: readonly Sql[]): Sql {
  const keys = sql`(select annals.keys_of_rule(${tableId}::uuid, ${place}, ${json(tokenRuleSchema.parse(rule))}))`;
  return sql`annals.is_tied(${keys}, array[${join(parts)}])`;
}

/** What a rule makes of a text. NULL if it leaves the text as it is, or for `own`, if the cell is emptied. */
export function tokenBy(
  { tableId, place = '' }: TokenPlace,
  { column, reach, within, derives }: Omit<TokenRule, 'tie'>,
  text: Sql,
): Sql {
  const tokens = sql`(select annals.tokens_at(${tableId}::uuid, ${place}, ${reach !== 'any'}))`;
  if (reach === 'own') return sql`annals.own_token(${tokens}, ${text}, ${column}, ${derives})`;
  return within ? sql`annals.tokens_within(${tokens}, ${text})` : sql`annals.token_of(${tokens}, ${text})`;
}

/** A text with tokens for the distinctive values in it. */
export function textWithTokens(place: TokenPlace, text: Sql): Sql {
  return sql`coalesce(${tokenBy(place, { column: 0, reach: 'any', within: true, derives: false }, text)}, ${text})`;
}
