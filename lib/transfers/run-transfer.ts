/**
 * Moves a table between the project's database and another store, under a data contract. `source/` copies the source
 * into the project's database, `checks` holds that copy to the contract, and `target/` writes it. The project's
 * database and a PostgreSQL target each need room for one copy. In the entry, `opened` counts the rows that were
 * written, and `closed` those that were deleted.
 */
import { sodaRules } from '../contracts/check-table.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute, isOwnFailure, type Work } from '../engine/execute.js';
import { recordContract } from '../engine/gates/record-contract.js';
import { AnnalsError } from '../errors.js';
import type { TransferNode, TransferOptions } from '../project/manifest.js';
import { transferOptions, withChosenTables } from '../project/transfer.js';
import type { ActiveTransfer, Findings, Stage, TargetWriter } from './active-transfer.js';
import { checkRows, checkSourceStructure } from './checks.js';
import { type Connections, openRemote } from './connections.js';
import { contractedObjectOf } from './contracted-object.js';
import { CHECKS_SKIPPED } from './details.js';
import { type Lease, takeLease } from './lease.js';
import { completeFailure, recordFailure, recordFindings } from './outcome.js';
import { stageSource } from './source/stage.js';
import { postgresTarget } from './target/postgres.js';
import { projectTarget } from './target/project.js';

type CleanUp = (end: () => Promise<void> | void) => void;

/** Each statement runs once, over all the rows, and its plan needs little more than their number. */
const TUNING = { jit: 'off', work_mem: '64MB', default_statistics_target: '10' };

/** Copies the source, checks the copy and the target against the contract, and writes the copy. */
export async function runTransfer(
  declared: TransferNode,
  context: NodeContext,
  connections: Connections,
): Promise<Ending> {
  const options = transferOptions.parse(context.run.request.transfer ?? {});
  const node = withChosenTables(declared, options);
  const findings: Findings = {
    details: { contract: node.contract, from: node.from.label, to: node.to.label },
    contracts: [],
    warnings: [],
  };
  const cleanUps: Parameters<CleanUp>[0][] = [];
  let lease: Lease | undefined;
  let writeTarget: TargetWriter | undefined;

  const plan = async (): Promise<Work> => {
    try {
      lease ??= await takeLease(node.id, context);
      if (lease.hasNothingToDo) return { steps: [] };
      const settings = { ...context.settings, lc_monetary: 'C', ...TUNING };
      const transfer = {
        node,
        context,
        connections,
        lease,
        settings,
        contracted: contractedObjectOf(context.project.manifest, node),
        findings,
      };
      writeTarget ??= await prepare(transfer, options, (end) => cleanUps.push(end));
      return { steps: [...(await writeTarget()), ...recordFindings(findings)] };
    } catch (error) {
      if (!isOwnFailure(error)) throw error;
      return recordFailure(context, node, error, findings);
    }
  };

  try {
    // What another database has committed is recorded, even if the run was cancelled since.
    const cancel = node.to.kind === 'project' ? context.cancel : undefined;
    const entry = await execute(node, { ...context, cancel, handOver: undefined }, plan);
    return entry?.status === 'error' && !entry.details.transfer
      ? await completeFailure(context, node, entry, findings)
      : entry;
  } finally {
    for (const end of cleanUps) await end();
    await lease?.release();
  }
}

/** All that comes before the first write. */
async function prepare(
  transfer: ActiveTransfer,
  { checks, soda }: TransferOptions,
  cleanUp: CleanUp,
): Promise<TargetWriter> {
  const { node, context, contracted, findings } = transfer;
  refuseOutwardFromCopy(node, context);
  const skip = checks === 'skip' && contracted !== undefined;
  if (soda !== undefined && (skip || !contracted)) {
    throw new AnnalsError(
      'bad_usage',
      `A Soda file adds to the quality rules of a contract, and ${node.name} would run none.`,
    );
  }
  const tables = 'relation' in node.from ? [node.from.relation.name] : [];
  const extraRules =
    soda !== undefined && contracted ? sodaRules(context.project.manifest, soda, contracted.object, tables) : [];
  if (contracted) await recordContract(context, contracted.contract);
  if (skip) {
    const message = `The quality rules of the contract ${contracted.contract.id} were skipped, as the caller asked.`;
    findings.warnings.push({ code: CHECKS_SKIPPED, message });
  }

  const stage = await stageSource(transfer);
  await checkSourceStructure(transfer, stage);
  const writeTarget = await openTarget(transfer, stage, cleanUp);
  await checkRows(transfer, stage, skip, extraRules);
  if (node.to.kind === 'project') return writeTarget;
  // The ledger may ask for the plan again, but the target is written once.
  const steps = await writeTarget();
  if (context.dryRun) {
    findings.warnings.push({
      code: 'dry_run',
      message: `${stage.rowCount} rows passed the contract, and none was sent.`,
    });
  }
  return async () => steps;
}

async function openTarget(transfer: ActiveTransfer, stage: Stage, cleanUp: CleanUp): Promise<TargetWriter> {
  const { to } = transfer.node;
  if (to.kind === 'project') return projectTarget(transfer, stage, to.relation);
  if (to.kind === 'dynamodb')
    return (await import('./target/dynamo/target.js')).dynamoTarget(transfer, stage, to, cleanUp);
  const { database, dataset } = await openRemote(transfer.connections, to);
  cleanUp(() => database.close());
  transfer.findings.details.output = dataset;
  return postgresTarget(transfer, stage, to, database);
}

/** The target is the original's too. */
function refuseOutwardFromCopy({ name, to }: TransferNode, { suspectedCopy }: NodeContext): void {
  if (!suspectedCopy || to.kind === 'project') return;
  throw new AnnalsError(suspectedCopy.code, `${name} sends nothing to ${to.label} while this database may be a copy.`);
}
