/** What `--empty` leaves behind. `functions/empty.sql` keeps it out of history. */
import { z } from 'zod';
import type { Column, Database } from '../database/database.js';
import { ident, join, json, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { entrySchema, type Input, MICROBATCH } from './entries.js';
import { queryJson } from './json-queries.js';
import { named, note, run, type Step } from './steps.js';

const PLACEHOLDER_COMMENT = 'Made by annals --empty. The next run replaces it.';

const outcomeSchema = entrySchema.pick({ status: true, error: true });

/** A view without rows in the place of a history table, for the models that read it. */
export function createPlaceholder(relation: Relation, columns: readonly Column[]): Step[] {
  const nulls = columns.map(({ name, type }) => sql`null::${raw(type)} as ${ident(name)}`);
  return named(
    'make an empty view in the place of the history',
    run(sql`create view ${qualified(relation)} as select ${join(nulls)} where false`),
    run(sql`comment on view ${qualified(relation)} is ${PLACEHOLDER_COMMENT}`),
  );
}

export function isPlaceholder({ schema, name }: Relation): Sql {
  return sql`annals.is_placeholder(annals.relation_oid(${schema}, ${name}))`;
}

/** How a node must end that would pass on the rows of these inputs, if one of them was emptied. */
export function emptiedInputOutcome(
  database: Database,
  scopeId: string,
  inputs: readonly Input[],
): Promise<z.infer<typeof outcomeSchema> | null> {
  const reads = sql`annals.reads_of(${scopeId}::uuid, ${json(inputs)})`;
  return queryJson(database, sql`annals.emptied_input_outcome(${reads})`, outcomeSchema.nullable());
}

/** The ids of the incremental models whose tables were made, or got rows, from inputs that lacked theirs. */
export function emptiedModels(database: Database, scopeId: string): Promise<string[]> {
  const models = sql`to_jsonb(array(select distinct annals.model_of(entry) ${standingMarks(scopeId)}))`;
  return queryJson(database, models, z.array(z.string()));
}

/** Whether that is so of a batch that the model has written since it last succeeded. */
export function hasEmptiedBatch(database: Database, scopeId: string, model: string): Promise<boolean> {
  const batches = sql`select ${standingMarks(scopeId)} and kind = ${MICROBATCH} and annals.model_of(entry) = ${model}`;
  return queryJson(database, sql`to_jsonb(exists (${batches}))`, z.boolean());
}

function standingMarks(scopeId: string): Sql {
  return sql`
    from annals.entries as entry
    where details->'emptied' is not null and scope_id = ${scopeId}::uuid and status = 'success'
      and kind in ('model', ${MICROBATCH}) and materialized = 'incremental' and annals.is_still_emptied(entry)`;
}

/** For a plan that adds to such a table, which does not mend it. */
export function stayEmptied({ schema, name }: Relation): Step[] {
  return named(
    'note that the table still lacks rows',
    note('emptied', sql`select to_jsonb(annals.relation_oid(${schema}, ${name}))`),
  );
}
