/** The calls of `functions/cut.sql`, by which the snapshots of a run read their sources at one moment. */
import type { Database, Settings } from '../database/database.js';
import { json, type Sql, sql } from '../database/sql.js';
import { READING } from './source-reads.js';
import { run, type Step } from './steps.js';

/** What a snapshot reads for, in the cut and in its own plan. Staged rows serve only where the two are equal. */
export interface CutMember {
  readonly runId: string;
  readonly node: string;
  readonly tableId: string;
  /** A text. */
  readonly planHash: Sql;
}

/** The `pg_snapshot` under which the cut read this transaction's rows. Null while they come from the live source. */
export const CUT_MOMENT: Sql = sql`(${READING}->>'moment')::pg_snapshot`;

/** What the cut stages: the `changes` of a comparison, the source's own `rows`, or only the `moment`, for a log. */
type Staged = 'changes' | 'rows' | 'moment';

/** The cut will read `query` under `settings`. */
export function addToCut(member: CutMember, kind: Staged, query: Sql, settings: Settings): Step[] {
  const { runId, node, tableId, planHash } = member;
  return [
    run(sql`create temp view annals_read as\n${query}`),
    run(
      sql`select annals.add_to_cut(${runId}::uuid, ${node}, ${kind}, ${planHash}, ${tableId}::uuid, ${json(settings)})`,
    ),
  ];
}

export function readMembers(runId: string): Step {
  return run(sql`select annals.take_cut(${runId}::uuid)`);
}

/** A text: what the view reads that no cut can hold to its moment, as the rest of a sentence. Null if nothing. */
export function readOutsideMoment(view: Sql): Sql {
  return sql`annals.read_outside_moment(${view.text}::regclass)`;
}

/** `expressions` is given if pre-hooks have run, which may have changed the source. */
export function takeStaged({ runId, node, tableId, planHash }: CutMember, expressions: string | null): Step {
  return run(sql`select annals.take_staged(${runId}::uuid, ${node}, ${planHash}, ${tableId}::uuid, ${expressions})`);
}

/** Drops what this run has staged, and what dead runs have left. */
export async function dropStaged(database: Database, runId: string): Promise<void> {
  await database.query(sql`select annals.drop_staged(${runId}::uuid)::text`);
}

/** For an erasure. The runs that staged these rows read their sources again. */
export function dropAllStaged(scopeId: string): Step[] {
  return [
    run(sql`delete from annals.staged where run_id in (select id from annals.runs where scope_id = ${scopeId}::uuid)`),
    run(sql`select annals.drop_staged(null)`),
  ];
}
