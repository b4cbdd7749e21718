import { type ContractReport, contractReportsOf } from '../../contracts/report.js';
import { describeRelation, isSameRelation, qualified, type Relation } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { isOwnColumn } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import type { Entry } from '../../ledger/entries.js';
import { isEphemeral } from '../../project/context/node-members.js';
import type { Manifest, ProjectNode, TransferNode } from '../../project/manifest.js';
import { transferOptions, withChosenTables } from '../../project/transfer.js';
import { transferDetailsOf } from '../../transfers/details.js';
import { contractFacets, type Facets, outputFacets, schemaFacets, testFacets } from './facets.js';

interface Dataset {
  readonly namespace: string;
  readonly name: string;
  readonly facets: Facets;
  readonly inputFacets?: Facets;
  readonly outputFacets?: Facets;
}

interface Datasets {
  readonly inputs: readonly Dataset[];
  readonly outputs: readonly Dataset[];
}

/** What a run knows of its tables. */
interface DatasetContext {
  readonly context: NodeContext;
  readonly namespace: string;
  /** Of all entries so far, so that a gate's findings show on the input of what it let through or held back. */
  readonly reports: readonly ContractReport[];
}

const WRITERS = ['seed', 'model', 'snapshot', 'report', 'approvals'];

/** A node that did not succeed has no outputs. A contract's check of a source has an entry and no node. */
export async function datasetsOf(
  known: DatasetContext,
  node: ProjectNode | undefined,
  entry: Entry,
): Promise<Datasets> {
  if (node?.kind === 'transfer') return ofTransfer(known, node, entry);
  if (node?.kind === 'unit_test') return { inputs: [], outputs: [] };
  const checked = contractReportsOf(entry).map(({ relation }) => relation);
  const read = [...(node ? relationsRead(known.context.project.manifest, node) : []), ...checked];
  const inputs: Dataset[] = [];
  for (const relation of new Map(read.map((one) => [qualified(one).text, one])).values()) {
    const reports = known.reports.filter((report) => isSameRelation(report.relation, relation));
    const hasVerdict = node?.kind === 'test' && ['pass', 'warn', 'fail'].includes(entry.status);
    const inputFacets = hasVerdict ? testFacets(node, entry) : contractFacets(reports);
    inputs.push({ ...(await ownDataset(known, relation)), inputFacets });
  }
  if (entry.status !== 'success' || !node || !WRITERS.includes(node.kind)) return { inputs, outputs: [] };
  const isView = node.kind === 'approvals' || (node.kind === 'model' && node.materialized === 'view');
  const output = await ownDataset(known, node.relation);
  return { inputs, outputs: [isView ? output : { ...output, outputFacets: outputFacets(entry) }] };
}

async function ofTransfer(known: DatasetContext, declared: TransferNode, entry: Entry): Promise<Datasets> {
  const { from, to } = withChosenTables(declared, transferOptions.parse(known.context.run.request.transfer ?? {}));
  const { input, output, inputColumns, outputColumns } = transferDetailsOf(entry) ?? {};
  const source =
    from.kind === 'project'
      ? await ownDataset(known, from.relation)
      : input && { ...input, facets: schemaFacets(inputColumns) };
  // A refused target's report says nothing of the source.
  const reports = contractReportsOf(entry).filter(
    ({ code, relation }) =>
      code !== 'structure_mismatch' || to.kind !== 'postgres' || !isSameRelation(relation, to.relation),
  );
  const inputs = source ? [{ ...source, inputFacets: contractFacets(reports) }] : [];
  if (entry.status !== 'success') return { inputs, outputs: [] };
  const target =
    to.kind === 'project'
      ? await ownDataset(known, to.relation)
      : output && { ...output, facets: schemaFacets(outputColumns) };
  return { inputs, outputs: target ? [{ ...target, outputFacets: outputFacets(entry) }] : [] };
}

async function ownDataset({ context, namespace }: DatasetContext, relation: Relation): Promise<Dataset> {
  const { columns } = await describeRelationNow(context.database, relation);
  const facets = schemaFacets(columns.filter((column) => !isOwnColumn(column)));
  return { namespace, name: `${context.databaseName}.${describeRelation(relation)}`, facets };
}

/** An ephemeral model has no table, so its own inputs stand in for it. */
function relationsRead(manifest: Manifest, { dependsOn }: ProjectNode): Relation[] {
  const reached = new Set(dependsOn);
  const relations: Relation[] = [];
  for (const id of reached) {
    const parent = manifest.nodes[id];
    if (parent && isEphemeral(parent)) {
      for (const further of parent.dependsOn) reached.add(further);
    } else if (parent) relations.push(parent.relation);
  }
  return relations;
}
