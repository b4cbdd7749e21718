import { foldIdentifier } from '../../database/fold-identifier.js';
import { allOf, ident, json, qualified, raw, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { type Ending, execute } from '../../engine/execute.js';
import { findColumn, isColumnName } from '../../engine/expressions.js';
import { contractedProperties } from '../../engine/files/contract-types.js';
import type { StandIn } from '../../engine/gates/contract-checks.js';
import { materialize } from '../../engine/materialize.js';
import { otherDatabaseError } from '../../engine/other-database.js';
import { isSpeltLike } from '../../files/table/headers.js';
import { isMoment } from '../../history/conversions.js';
import { HistoryTable, openedBy } from '../../history/history-table.js';
import { makeSchemas } from '../../ledger/apply.js';
import { describeRelationNow, type Target } from '../../ledger/describe.js';
import type { Input } from '../../ledger/entries.js';
import { lateEntryId, wasRunAfter } from '../../ledger/observations.js';
import { named, note, refuseIf, type Step, warn } from '../../ledger/steps.js';
import { fillHoles, withHoles } from '../../ledger/stored-sql.js';
import { dropUnusedUpload, expectUpload } from '../../ledger/uploads.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { probesOf } from '../definition.js';
import { markerLookup } from '../marker.js';
import { planSnapshot } from '../plan-snapshot.js';
import { type ExtractTable, uploadExtract } from './extract-table.js';
import type { Extract } from './extracts.js';
import { planLateExtract } from './late-extract.js';

export interface BackfillOptions {
  /** Besides `meta.annals.renamed`: a header in the extracts to its name today. */
  readonly renamed: Readonly<Record<string, string>>;
  /** The extracts hold what the snapshot's query returns, and not the one relation that it reads. */
  readonly asResult: boolean;
}

/**
 * Runs a snapshot on an extract in place of its source. The run's clock is the extract's date. Hooks do not run.
 * One from before the snapshot's last run is spliced into its history.
 */
export async function playExtract(
  node: SnapshotNode,
  context: NodeContext,
  extract: Extract,
  options: BackfillOptions,
): Promise<Ending> {
  // The extract takes the place of the inputs, so those may be anywhere.
  const elsewhere = otherDatabaseError(context.project.manifest, { ...node, dependsOn: [] }, context.databaseName);
  if (elsewhere) return execute(node, context, () => Promise.reject(elsewhere));
  await makeSchemas(context.database, [node.relation.schema]);
  const isLate = await wasRunAfter(context.database, context.scope.id, node.id, context.run.clock);
  let table: ExtractTable | undefined;
  let standIn: StandIn | undefined;
  return materialize({ ...node, preHooks: [], postHooks: [] }, context, {
    materialized: 'snapshot',
    // A late extract must not count as the node's last run.
    task: isLate ? { ...node, id: lateEntryId(node.id), takesAnyClock: true } : undefined,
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
    plan: async (description, query) => {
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
      const played = { ...node, snapshot };
      const steps = [
        ...(isLate
          ? await planLateExtract(played, context, description, extract.file)
          : [
              ...refuseLaterRows(node, context, description.target, extract),
              ...planSnapshot(played, context, description, query),
            ]),
        ...named('note the extract', note('extract', sql`select ${json(extract.identity)}`)),
      ];
      return { writesHistory: true, steps: table ? withExtract(table, steps) : steps };
    },
  });
}

async function tableOf(
  node: SnapshotNode,
  context: NodeContext,
  extract: Extract,
  options: BackfillOptions,
  input: Input | undefined,
): Promise<ExtractTable> {
  const live = input ? (await describeRelationNow(context.database, input)).columns : [];
  const recorded = (await describeRelationNow(context.database, node.relation)).columns;
  const { uniqueKey, updatedAt, checked } = node.snapshot;
  const configured = [...uniqueKey, ...(updatedAt ? [updatedAt] : []), ...(checked === 'all' ? [] : checked)];
  const table = await extract.read();
  return uploadExtract(context, table, {
    known: [...live, ...recorded.filter((column) => !live.some(({ name }) => isSpeltLike(name, column.name)))],
    properties: contractedProperties(context.project.manifest, input?.node ?? node.id),
    named: configured.filter(isColumnName).map((name) => (table.header.includes(name) ? name : foldIdentifier(name))),
    renamed: { ...node.snapshot.renamed, ...options.renamed },
    timeColumn: node.snapshot.updatedAt?.replaceAll('"', ''),
  });
}

function withExtract({ upload, warnings }: ExtractTable, steps: readonly Step[]): Step[] {
  return [
    ...named(
      'check the extract',
      expectUpload(upload),
      warnings.map((message) => warn('extract_file', message)),
    ),
    ...steps,
    ...named('drop the upload', dropUnusedUpload(upload)),
  ];
}

/** The ledger has no clock for what dbt wrote, so its rows must say how far it has come. */
function refuseLaterRows(
  { name, relation, snapshot }: SnapshotNode,
  { run: { clock } }: NodeContext,
  { kind, history }: Target,
  { file }: Extract,
): Step[] {
  if (kind !== 'table' || (history && !isMoment(HistoryTable.of(history).timeType))) return [];
  const message = `${name} has versions later than ${file} that dbt wrote. Run annals snapshot first, to record them.`;
  const isLater = allOf([
    history !== null && sql`${openedBy} is null`,
    sql`${ident(snapshot.metaColumns.validFrom)}::timestamptz > ${clock}::timestamptz`,
  ]);
  const refusal = refuseIf(
    'clock_backwards',
    sql`select ${message} from ${qualified(relation)} where ${isLater} limit 1`,
  );
  return named('check that the table has no later rows', refusal);
}
