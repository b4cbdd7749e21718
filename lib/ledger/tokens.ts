/** The rules by which cells get tokens, and the calls of `functions/tokens.sql` that apply them. */
import { z } from 'zod';
import { join, json, type Sql, sql } from '../database/sql.js';
import { hashedColumnSchema } from './erased-keys.js';

/** Which cells of a column get tokens. */
export const tokenRuleSchema = z.object({
  /** The column's id. */
  column: z.number(),
  /**
   * `own`: every value, in the rows that are tied to an erased key. `tied`: the erased values, in those rows.
   * `any`: the distinctive values, in the rows where they were found, or without a `tie` in all rows.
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

/** A history table, or another place that was erased together with one. */
export interface TokenPlace {
  readonly tableId: string;
  readonly place?: string;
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

/** The token of any erased value, or NULL. */
export function wholeToken(place: TokenPlace, text: Sql): Sql {
  return tokenBy(place, { column: 0, reach: 'tied', within: false, derives: false }, text);
}

/** A text with tokens for the distinctive values in it, or NULL if it has none. */
export function textWithTokens(place: TokenPlace, text: Sql): Sql {
  return tokenBy(place, { column: 0, reach: 'any', within: true, derives: false }, text);
}
