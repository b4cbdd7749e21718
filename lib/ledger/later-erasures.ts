/** The calls of `functions/tokens-later.sql`, and the records of what that finds. */
import { z } from 'zod';
import type { Column, Database } from '../database/database.js';
import { json, quoteIdent, type Relation, type Sql, sql } from '../database/sql.js';
import { thisBatch } from './batches.js';
import { queryJson } from './json-queries.js';
import { expect, run, type Step } from './steps.js';
import { recordedRuleSchema } from './token-erasures.js';

const leftOutSchema = z.object({
  /** They tie a row to a key whose rows were deleted everywhere. */
  columns: z.array(z.object({ id: z.number(), name: z.string(), type: z.string() })),
  hashes: z.array(z.string()),
});

export const laterErasuresSchema = z.object({
  laterErasures: z.object({ rules: z.array(recordedRuleSchema), leftOut: z.array(leftOutSchema), salt: z.string() }),
});

export type LaterErasures = z.infer<typeof laterErasuresSchema>['laterErasures'];
export type LeftOut = z.infer<typeof leftOutSchema>;

/** The sources that a history is made from, and by their nodes the erased snapshots. */
export interface Lineage {
  readonly sources: readonly Relation[];
  /** `isRelated`: it shares an input with the history. */
  readonly erased: Readonly<Record<string, { readonly isRelated: boolean; readonly sources: readonly Relation[] }>>;
}

const FOUND = sql`(select found from pg_temp.annals_later)`;

/** Asks for a new plan if the batches from `first` on hold an erased person. */
export function expectNobodyErased(
  tableId: string,
  first: number,
  lineage: Lineage,
  known: LaterErasures['rules'],
): Step[] {
  const found = sql`annals.later_erasures(${tableId}::uuid, ${first}, ${json(lineage)}, ${json(known)})`;
  return [
    run(sql`create temp table annals_later as select ${found} as found`),
    expect(sql`${FOUND} is null`, FOUND),
    run(sql`drop table pg_temp.annals_later`),
  ];
}

/** The name of a tie's hashes in `value_hashes`. */
export function matchedName(columns: readonly { readonly name: string }[]): string {
  return JSON.stringify(columns.map(({ name }) => quoteIdent(name)));
}

/** For the batch that is about to be written. */
export function recordLater(scopeId: string, id: string, found: LaterErasures, timezone: string): Step[] {
  const { rules, leftOut, salt } = found;
  const hashes: Record<string, string[]> = {};
  for (const one of leftOut)
    hashes[matchedName(one.columns)] = [...(hashes[matchedName(one.columns)] ?? []), ...one.hashes];
  const ofRules = [sql`select annals.add_later_rules(${scopeId}::uuid, ${id}::uuid, ${json(rules)})`];
  const ofRows = [
    sql`insert into annals.erasures values (${id}::uuid, ${thisBatch({ id })}, ${salt}, '{}', '{}')`,
    sql`insert into annals.erasure_details values (${id}::uuid, ${thisBatch({ id })}, ${timezone}, ${json(hashes)}, true)`,
  ];
  return [...(rules.length > 0 ? ofRules : []), ...(leftOut.length > 0 ? ofRows : [])].map((one) => run(one));
}

/** Takes those records back if no batch was written after all. The next run finds the same again. */
export function dropUnwrittenRecords(id: string): Step[] {
  return [sql`annals.token_erasures`, sql`annals.erasures`, sql`annals.erasure_details`].map((table) =>
    run(sql`delete from ${table} where table_id = ${id}::uuid and batch >= ${thisBatch({ id })}`),
  );
}

/** Whether anyone was erased from all of the scope's history. It needs no right to read the hashes. */
export function hasWholeErasures(database: Database, scopeId: string): Promise<boolean> {
  return queryJson(database, sql`to_jsonb(annals.erased_snapshots(${scopeId}::uuid) <> '[]')`, z.boolean());
}

/** A text with tokens for the distinctive values that were erased from the scope. */
export function withoutErased(scopeId: string, text: Sql): Sql {
  return sql`annals.without_erased(${scopeId}::uuid, ${text})`;
}

/** The same for a node's SQL, which may mean a later namesake. */
export function readSqlWithoutErased(database: Database, scopeId: string, node: string, text: string): Promise<string> {
  return queryJson(database, sql`to_jsonb(annals.sql_without_erased(${scopeId}::uuid, ${node}, ${text}))`, z.string());
}

/** The same for a seed's uploaded rows. */
export function giveSeedTokens(
  scopeId: string,
  upload: string,
  columns: readonly Column[],
  isSearched: (column: Column) => boolean,
): Step {
  const listed = columns.map(({ name, type }, id) => ({ id, name, type }));
  const searched = listed.filter(isSearched).map(({ id }) => id);
  return run(sql`select annals.give_seed_tokens(${scopeId}::uuid, ${upload}, ${json(listed)}, ${json(searched)})`);
}
