/** The record of the erasures that replace values with tokens. Its schema is part of the archive's format. */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import type { LedgerRecord } from './archive-records.js';
import { thisBatch } from './batches.js';
import { readJson } from './json-queries.js';
import { type TokenPlace, tokenRuleSchema } from './tokens.js';

export const recordedRuleSchema = tokenRuleSchema.extend({
  /** The hashes of what the columns of `tie` hold in the tied rows. */
  keys: z.array(z.string()),
  /** The token of a new value, unless the rule `derives` one. */
  fallback: z.string().nullable(),
});

const tokenSchema = z.object({
  hash: z.string(),
  token: z.string(),
  isCommon: z.boolean(),
  /** To find the value within a text: a short hash and the length of its first word, what precedes that, and its own length. */
  word: z.string().optional(),
  wordLength: z.number().optional(),
  lead: z.number().optional(),
  length: z.number().optional(),
});

/** How a table that gets the person later is tied to them. */
const laterTieSchema = z.object({
  /** Its columns have the names of the snapshot's `key`, are a `reference` to that, or have a distinctive `value`. */
  kind: z.enum(['key', 'reference', 'value']),
  /** Of a reference. Other columns go by the names that the snapshot's have at the time. */
  names: z.array(z.string()).optional(),
  /** The ids of the snapshot's own columns that they stand for. */
  key: z.array(z.number()),
  /** The hashes of what they hold in the person's rows. */
  keys: z.array(z.string()),
  /** The person's rows were deleted, and have no tokens. */
  leavesOut: z.boolean(),
});

const changedSchema = z.object({
  /** Of a history table: the batches whose rows changed. */
  batches: z.array(z.number()).optional(),
  /** Of a report: each changed version's digests, oldest first and with spaces between them. */
  versions: z
    .array(z.object({ period: z.string(), version: z.number(), rows: z.number(), digests: z.string() }))
    .optional(),
  /** Of the ledger: the hashes of stored SQL and of contracts, and the ids of the runs whose request had a value. */
  texts: z.array(z.string()).optional(),
  contracts: z.array(z.string()).optional(),
  runs: z.array(z.string()).optional(),
  /** Also of the ledger, for the rows to come. */
  ties: z.array(laterTieSchema).optional(),
  /** A seed's rows or a table that is no history, with the columns that the rules are for. */
  upload: z.string().optional(),
  /** The salted hashes of the seed's rows that were deleted. */
  deleted: z.array(z.string()).optional(),
  relation: z.object({ schema: z.string(), name: z.string() }).optional(),
  columns: z.array(z.object({ id: z.number(), name: z.string(), type: z.string() })).optional(),
});

const erasureSchema = z.object({
  table_id: z.string(),
  place: z.string(),
  salt: z.string(),
  rules: z.array(recordedRuleSchema),
  tokens: z.array(tokenSchema),
  changed: changedSchema,
});

export type RecordedRule = z.infer<typeof recordedRuleSchema>;
export type LaterTie = z.infer<typeof laterTieSchema>;
export type RecordedToken = z.infer<typeof tokenSchema>;

/** What one erasure did to one place. */
export type TokenErasure = z.infer<typeof erasureSchema>;

export function placeOf({ table_id, place }: TokenErasure): TokenPlace {
  return { tableId: table_id, place };
}

/** Those among the records of a batch. */
export function tokenErasuresIn(records: readonly LedgerRecord[]): TokenErasure[] {
  return records.flatMap(({ source, content }) => (source === 'token_erasures' ? erasureSchema.parse(content) : []));
}

/** Oldest first. All have one salt, so that equal values get equal tokens. */
export function readTokenErasures(database: Database, scopeId: string): Promise<TokenErasure[]> {
  const erasures = sql`
    select to_jsonb(erasure) from annals.token_erasures as erasure
    where table_id in (select id from annals.tables where scope_id = ${scopeId}::uuid)
    order by batch`;
  return readJson(database, erasures, erasureSchema);
}

/** Those that changed rows which a seed has had. */
export function readSeedErasures(database: Database, scopeId: string, node: string): Promise<TokenErasure[]> {
  const erasures = sql`
    select to_jsonb(erasure) || '{"tokens": []}' from annals.token_erasures as erasure
    where table_id in (select id from annals.tables where scope_id = ${scopeId}::uuid)
      and changed->>'upload' in (select upload from annals.entries where (scope_id, node) = (${scopeId}::uuid, ${node}))
    order by batch`;
  return readJson(database, erasures, erasureSchema);
}

/** For the batch that is being written. */
export function insertTokenErasure({ table_id: id, place, salt, rules, tokens, changed }: TokenErasure): Sql {
  return sql`
    insert into annals.token_erasures (table_id, batch, place, salt, rules, tokens, changed)
    values (${id}::uuid, ${thisBatch({ id })}, ${place}, ${salt}, ${json(rules)}, ${json(tokens)}, ${json(changed)})`;
}

/** Adds to that record what only the database can tell. `items` is a query of one column. */
export function noteChanged(tableId: string, name: 'batches' | 'versions', items: Sql): Sql {
  return sql`
    update annals.token_erasures set changed = changed || jsonb_build_object(${name}::text, array(${items}))
    where (table_id, batch, place) = (${tableId}::uuid, ${thisBatch({ id: tableId })}, '')`;
}
