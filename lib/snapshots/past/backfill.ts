import { z } from 'zod';
import { ident, json, qualified, raw, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { findColumn, isColumnName } from '../../engine/expressions.js';
import type { StandIn } from '../../engine/gates/gatekeeper.js';
import { materialize } from '../../engine/materialize.js';
import type { Session } from '../../history/session.js';
import { makeSchemas } from '../../ledger/apply.js';
import { describeRelationNow } from '../../ledger/describe.js';
import type { Input } from '../../ledger/entries.js';
import { readJson } from '../../ledger/json-queries.js';
import { note, refuseIf, run, type Step, warn } from '../../ledger/steps.js';
import { fillHoles, withHoles } from '../../ledger/stored-sql.js';
import { expectUpload } from '../../ledger/uploads.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { probesOf } from '../definition.js';
import { markerLookup } from '../marker.js';
import { planSnapshot } from '../run-snapshot.js';
import { type ExtractTable, uploadExtract } from './extract-table.js';
import type { Extract } from './extracts.js';

export interface BackfillOptions {
  /** Besides `meta.annals.renamed`: a header in the extracts to its name today. */
  readonly renamed: Readonly<Record<string, string>>;
  /** The extracts hold what the snapshot's query returns, and not the one relation that it reads. */
  readonly asResult: boolean;
}

/** Runs a snapshot on an extract in place of its source. The run's clock is the extract's date. Hooks do not run. */
export async function playExtract(
  node: SnapshotNode,
  context: NodeContext,
  extract: Extract,
  options: BackfillOptions,
): Promise<Ending> {
  await makeSchemas(context.database, [node.relation.schema]);
  let table: ExtractTable | undefined;
  let standIn: StandIn | undefined;
  return materialize({ ...node, preHooks: [], postHooks: [] }, context, {
    materialized: 'snapshot',
    probe: probesOf(node.snapshot),
    lookup: markerLookup(node.snapshot),
    rewrite: async (query, inputs) => {
      const input = inputs.length === 1 && !options.asResult ? inputs[0] : undefined;
      table = await tableOf(node, context, extract, options, input);
      if (!input) return table.rows.text;
      standIn = { node: input.node, rows: table.rows };
      const onExtract = fillHoles(withHoles(query, inputs, context.databaseName), () => ident(input.name).text);
      return sql`with ${ident(input.name)} as (${table.rows}) select * from (${raw(onExtract)}\n) as query`.text;
    },
    standIn: () => standIn,
    plan: (description) => {
      const { checked, checkExcept } = node.snapshot;
      // An old extract may lack columns that came later.
      const isThere = (entry: string): boolean =>
        !isColumnName(entry) || findColumn(entry, description.query) !== undefined;
      const snapshot = {
        ...node.snapshot,
        watermark: undefined,
        checked: checked === 'all' ? checked : checked.filter(isThere),
        checkExcept: checkExcept.filter(isThere),
      };
      const { kind, history } = description.target;
      const steps = [
        ...(kind === 'table' && !history ? [refuseLaterRows(node, context, extract)] : []),
        ...planSnapshot({ ...node, snapshot }, context, description),
        note('extract', sql`select ${json(extract.identity)}`),
      ];
      return { writesHistory: true, steps: table ? withExtract(table, steps) : steps };
    },
  });
}

/** The identities of the extracts that were played into a snapshot and not taken back. */
export async function playedExtracts({ database, scope }: Session, node: SnapshotNode): Promise<Set<string>> {
  const played = sql`
    select details->'extract' from annals.entries as entry
    where scope_id = ${scope.id}::uuid and node = ${node.id} and status = 'success' and details ? 'extract'
      and not exists (
        select from annals.batches as played
        join annals.batches as undo on undo.table_id = played.table_id and undo.kind = 'undo'
        where played.run_id = entry.run_id and undo.operations @> jsonb_build_array(jsonb_build_object('batch', played.number))
      )`;
  return new Set(await readJson(database, played, z.string()));
}

async function tableOf(
  node: SnapshotNode,
  context: NodeContext,
  extract: Extract,
  options: BackfillOptions,
  input: Input | undefined,
): Promise<ExtractTable> {
  const live = input ? (await describeRelationNow(context.database, input)).columns : [];
  const known = live.length > 0 ? live : (await describeRelationNow(context.database, node.relation)).columns;
  return uploadExtract(context, await extract.read(), {
    file: extract.file,
    known,
    renamed: { ...node.snapshot.renamed, ...options.renamed },
    timeColumn: node.snapshot.updatedAt?.replaceAll('"', ''),
  });
}

function withExtract({ upload, warnings }: ExtractTable, steps: readonly Step[]): Step[] {
  return [
    expectUpload(upload),
    ...warnings.map((message) => warn('extract_file', message)),
    ...steps,
    run(sql`
      delete from annals.uploads
      where hash = ${upload.hash} and not exists (select from annals.entries where upload = ${upload.hash})`),
  ];
}

/** The ledger has no clock for a table that dbt wrote, so its rows must say how far it has come. */
function refuseLaterRows(
  { name, relation, snapshot }: SnapshotNode,
  { run: { clock } }: NodeContext,
  { file }: Extract,
): Step {
  const message = `${name} already has versions later than ${file}. History only moves forward: backfill into a snapshot of another name.`;
  return refuseIf(
    'clock_backwards',
    sql`select ${message} from ${qualified(relation)} where ${ident(snapshot.metaColumns.validFrom)}::timestamptz > ${clock}::timestamptz limit 1`,
  );
}
