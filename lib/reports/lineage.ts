import { z } from 'zod';
import { json, type Sql, sql } from '../database/sql.js';
import { sha256 } from '../files/text/hash.js';
import { tableRecordSchema } from '../ledger/batches.js';
import type { Input } from '../ledger/entries.js';

const columnsSchema = z.array(z.object({ name: z.string(), type: z.string() }));

/** `relation` is the name by which SQL that reads the step may refer to it. */
const named = { node: z.string(), name: z.string(), relation: z.string() };

const stepSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('model'),
    ...named,
    /** The hash of its SQL with holes, in `annals.texts`. */
    sql: z.string(),
    /** The hash of what its author wrote: template, macros and vars. */
    template: z.string().nullable(),
    /** For each hole's node, the index of the step that fills it. */
    inputs: z.record(z.string(), z.number()),
    incremental: z.boolean(),
  }),
  z.object({ type: z.literal('seed'), ...named, upload: z.string(), columns: columnsSchema }),
  z.object({ type: z.literal('snapshot'), ...named, table: z.string(), batch: z.number() }),
  /** A relation whose past nobody kept. */
  z.object({ type: z.literal('live'), ...named, kind: z.string() }),
]);

/**
 * The logic and data of a version. Each step follows those it reads, and the last is the report's model. A node is
 * there twice when a stale table had read it in another state.
 */
export const lineageSchema = z.object({ format: z.literal(1), timezone: z.string(), steps: z.array(stepSchema) });

export type Lineage = z.infer<typeof lineageSchema>;
export type LineageStep = Lineage['steps'][number];
export type SnapshotStep = Extract<LineageStep, { type: 'snapshot' }>;

const readsSchema = z.record(
  z.string(),
  z.looseObject({
    kind: z.string(),
    name: z.string(),
    run: z.string().nullable(),
    table: z.string().nullable(),
    batch: z.number().nullable(),
  }),
);

/** The answer of {@link behindQuery}. */
export const behindSchema = z.object({
  reads: readsSchema,
  entries: z.array(
    z.object({
      run: z.string(),
      node: z.string(),
      name: z.string(),
      materialized: z.string().nullable(),
      sql: z.string().nullable(),
      template: z.string().nullable(),
      upload: z.string().nullable(),
      columns: columnsSchema.nullable(),
      inputs: z.array(z.string()),
      reads: readsSchema.nullable(),
    }),
  ),
  snapshots: z.array(tableRecordSchema),
});

export type Behind = z.infer<typeof behindSchema>;
type Reads = Behind['reads'];

export function readsQuery(scopeId: string, model: Input): Sql {
  return sql`annals.reads_of(${scopeId}::uuid, ${json([model])})`;
}

export function behindQuery(scopeId: string, model: Input): Sql {
  return sql`select annals.entries_behind(${readsQuery(scopeId, model)})`;
}

/** What made a model's rows as they are now, by the ledger's entries, and the hash that decides its logic number. */
export function traceLineage(behind: Behind, model: string, timezone: string): { lineage: Lineage; logicHash: string } {
  const entries = new Map(behind.entries.map((entry) => [`${entry.run} ${entry.node}`, entry]));
  const indexByStep = new Map<string, number>();
  const visited = new Map<Reads, Map<string, number>>();
  const steps: LineageStep[] = [];
  const authored = new Set<string>();

  const stepOf = (node: string, reads: Reads): LineageStep => {
    const { kind = 'model', name: relation = node, run, table, batch } = reads[node] ?? {};
    const snapshot = behind.snapshots.find(({ id }) => id === table);
    if (snapshot && batch) return { type: 'snapshot', node, name: snapshot.name, relation, table: snapshot.id, batch };
    const entry = entries.get(`${run} ${node}`);
    const identity = { node, name: entry?.name ?? relation, relation };
    if (kind === 'seed' && entry?.upload && entry.columns) {
      authored.add(JSON.stringify([node, entry.upload, entry.columns]));
      return { type: 'seed', ...identity, upload: entry.upload, columns: entry.columns };
    }
    if (kind !== 'model' || !entry?.sql) return { type: 'live', ...identity, kind };
    authored.add(JSON.stringify([node, entry.template]));
    // A view reads its inputs when it is read; a table read them when it was built.
    const inputs = Object.fromEntries(entry.inputs.map((input) => [input, visit(input, entry.reads ?? reads)]));
    const incremental = entry.materialized === 'incremental';
    return { type: 'model', ...identity, sql: entry.sql, template: entry.template, inputs, incremental };
  };

  const visit = (node: string, reads: Reads): number => {
    const known = visited.get(reads) ?? new Map<string, number>();
    visited.set(reads, known);
    let index = known.get(node);
    if (index !== undefined) return index;
    const step = stepOf(node, reads);
    index = indexByStep.get(JSON.stringify(step)) ?? steps.push(step) - 1;
    indexByStep.set(JSON.stringify(step), index);
    known.set(node, index);
    return index;
  };

  visit(model, behind.reads);
  return { lineage: { format: 1, timezone, steps }, logicHash: sha256([...authored].sort().join('\n')) };
}

/** The newest batch that a lineage read of each snapshot, by the table's id. */
export function dataOf({ steps }: Lineage): Map<string, SnapshotStep> {
  const snapshots = steps.filter((step) => step.type === 'snapshot').sort((one, other) => one.batch - other.batch);
  return new Map(snapshots.map((step) => [step.table, step]));
}
