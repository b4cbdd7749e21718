import { z } from 'zod';
import type { Database, Settings } from '../database/database.js';
import { LOCK_NOT_AVAILABLE, lockNotAvailable } from '../database/lock-retries.js';
import { json, type Relation, type Sql, sql } from '../database/sql.js';
import { tableRecordSchema } from './batches.js';
import { captureFactsSchema } from './captures.js';
import { erasedKeysSchema } from './erased-keys.js';
import { earlierTokensSchema } from './inherited-tokens.js';
import { queryJson } from './json-queries.js';
import { tiedRuleSchema } from './tokens.js';

const columnsSchema = z.array(
  z.object({
    name: z.string(),
    type: z.string(),
    comparable: z.boolean(),
    /** Of a domain, the type that it rests on. */
    base: z.string().optional(),
    /** As SQL, unless it is the default. */
    collation: z.string().optional(),
  }),
);

const targetSchema = z.object({
  kind: z.enum(['table', 'view', 'materialized_view', 'other']).nullable(),
  columns: columnsSchema,
  indexes: z.array(z.string()),
  /** Dropped ones too, which count towards PostgreSQL's limit. */
  columnsEverAdded: z.number(),
  /** The labels of a history table's enums that were renamed since its last write. */
  renamedLabels: z.array(z.object({ column: z.string(), from: z.string(), to: z.string() })),
  /** The ids of a snapshot's columns that some current row has not been given yet. */
  unreadColumns: z.array(z.number()),
  /** The earlier types of a snapshot's columns, in whose spelling some current row still has its value. */
  earlierSpellings: z.array(z.object({ column: z.number(), type: z.string() })),
  /** Which cells of the history get tokens for erased values. */
  tokenRules: z.array(tiedRuleSchema),
  /** The id that a new history had in the last plan, if the next must give it the same. */
  plannedId: z.string().optional(),
  /** What the node's last run noted as `memo`. */
  memo: z.unknown(),
  /** The history table that the ledger knows at this name, of any scope. */
  history: tableRecordSchema.nullable(),
  /** The history table that the ledger knows for this node under another name. */
  moved: tableRecordSchema.extend({ exists: z.boolean() }).nullable(),
});

const rowAgeSchema = z.object({
  /** Why a row of the query's result can change although no row of one table is written. */
  never: z.string().nullable(),
  /** Why this run cannot go on from the last read. */
  notNow: z.string().nullable(),
  /** Otherwise, about what share of the table's rows were written since. A small table counts as none. */
  freshShare: z.number().nullable(),
  /** A hash of the probes as PostgreSQL understood them. */
  expressions: z.string(),
});

const descriptionSchema = z.object({
  target: targetSchema,
  fingerprint: z.string(),
  query: columnsSchema,
  probe: columnsSchema,
  lookup: z.string().nullable(),
  /** `--empty` left a view at the target's name. `target` is then as if nothing were there. */
  hasPlaceholder: z.boolean(),
  /** What was erased from the node's history, and from those that a snapshot had before. */
  erasures: z.array(erasedKeysSchema),
  /** The nodes of the scope's snapshots whose people were erased from all history. */
  erasedSnapshots: z.array(z.string()),
  /** Of a snapshot that has no history yet. */
  earlierTokens: z.array(earlierTokensSchema),
  /** PostgreSQL can prove that the request's `key` does not repeat in the query. */
  unique: z.boolean(),
  rowAge: rowAgeSchema.nullable(),
  capture: captureFactsSchema.nullable(),
});

export const failureSchema = z.object({
  /** The index of the statement or step that failed. */
  statement: z.number(),
  sqlState: z.string(),
  message: z.string(),
  detail: z.string().nullable(),
  hint: z.string().nullable(),
});

export type Description = z.infer<typeof descriptionSchema>;
export type Target = Description['target'];
export type DescribedColumn = Description['query'][number];
export type Failure = z.infer<typeof failureSchema>;

/** A node of a scope, and the relation that it writes. */
export interface NodeRelation {
  readonly scope: string;
  readonly node: string;
  readonly relation: Relation;
}

export interface DescribeRequest extends NodeRelation {
  readonly settings: Settings;
  /** Run and then taken back. They may make the temporary views `annals_query` and `annals_probe`. */
  readonly statements: readonly string[];
  /** A query of one value, run after them. */
  readonly lookup?: string | undefined;
  /** Names of the query's columns. */
  readonly key?: readonly string[] | undefined;
  /** Asks whether the query can be read by row age. */
  readonly rowAge?: boolean | undefined;
  /** Asks whether its changes can be captured: if true in any case, and if false only where they have been. */
  readonly capture?: boolean | undefined;
}

/** The columns of a node's query and the state of its table, in one call that writes nothing. */
export function describe(
  database: Database,
  request: DescribeRequest,
  stop?: AbortSignal,
): Promise<Description | { error: Failure }> {
  const { relation, ...rest } = request;
  const answerSchema = z.union([descriptionSchema, z.object({ error: failureSchema })]);
  return database.retryOnLocks(async (more) => {
    const asked = { ...rest, ...relation, settings: { ...rest.settings, ...more } };
    const answer = await queryJson(database, sql`annals.describe(${json(asked)})`, answerSchema);
    if ('error' in answer && answer.error.sqlState === LOCK_NOT_AVAILABLE) throw lockNotAvailable();
    if ('error' in answer || !answer.hasPlaceholder) return answer;
    return { ...answer, target: { ...answer.target, kind: null, columns: [], columnsEverAdded: 0 } };
  }, stop);
}

/** Any relation's kind and columns. */
export function describeRelationNow(database: Database, relation: Relation): Promise<Target> {
  return queryJson(database, sql`annals.state_of(null, null, ${relation.schema}, ${relation.name})`, targetSchema);
}

/** The condition that the target is still as it was described. */
export function isUnchanged({ scope, node, relation }: NodeRelation, { fingerprint }: Description): Sql {
  return sql`md5(annals.state_of(${scope}::uuid, ${node}, ${relation.schema}, ${relation.name})::text) = ${fingerprint}`;
}
