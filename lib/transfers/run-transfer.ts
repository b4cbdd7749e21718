import { sodaRules } from '../contracts/check-table.js';
import type { NodeContext } from '../engine/context.js';
import { type Ending, execute, isOwnFailure, type Work } from '../engine/execute.js';
import { recordContract } from '../engine/gates/record-contract.js';
import { AnnalsError } from '../errors.js';
import type { TransferNode } from '../project/manifest.js';
import { type TransferOptions, transferOptions, withChosenTables } from '../project/transfer.js';
import { checkRows, checkSourceStructure } from './checks.js';
import { type Connections, openRemote } from './connections.js';
import { CHECKS_SKIPPED } from './details.js';
import type { Delivery, Findings, Job, Stage } from './job.js';
import { landing } from './landing.js';
import { type Lease, takeLease } from './lease.js';
import { completeFailure, recordFailure, recordFindings } from './outcome.js';
import { postgresTarget } from './postgres-target.js';
import { stageSource } from './stage.js';
import { termsOf } from './terms.js';

type CleanUp = (end: () => Promise<void> | void) => void;

/** Each statement runs once, over all the rows, and its plan needs little more than their number. */
const TUNING = { jit: 'off', work_mem: '64MB', default_statistics_target: '10' };

/** Copies the source, checks the copy and the target against the contract, and delivers the copy. */
export async function runTransfer(
  declared: TransferNode,
  context: NodeContext,
  connections: Connections,
): Promise<Ending> {
  const options = transferOptions.parse(context.run.request.transfer ?? {});
  const node = withChosenTables(declared, options);
  const findings: Findings = {
    transfer: { contract: node.contract, from: node.from.label, to: node.to.label },
    contracts: [],
    warnings: [],
  };
  const endings: Parameters<CleanUp>[0][] = [];
  let lease: Lease | undefined;
  let deliver: Delivery | undefined;

  const plan = async (): Promise<Work> => {
    try {
      lease ??= await takeLease(node.id, context);
      if (lease.isNeedless) return { steps: [] };
      const settings = { ...context.settings, lc_monetary: 'C', ...TUNING };
      const job = {
        node,
        context,
        connections,
        lease,
        settings,
        terms: termsOf(context.project.manifest, node),
        findings,
      };
      deliver ??= await prepare(job, options, (end) => endings.push(end));
      return { steps: [...(await deliver()), ...recordFindings(findings)] };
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
    for (const end of endings) await end();
    await lease?.release();
  }
}

/** All that comes before the first write. */
async function prepare(job: Job, { checks, soda }: TransferOptions, cleanUp: CleanUp): Promise<Delivery> {
  const { node, context, terms, findings } = job;
  const skip = checks === 'skip' && terms !== undefined;
  if (soda !== undefined && (skip || !terms)) {
    throw new AnnalsError(
      'bad_usage',
      `A Soda file adds to the quality rules of a contract, and ${node.name} would run none.`,
    );
  }
  const tables = 'relation' in node.from ? [node.from.relation.name] : [];
  const extraRules = soda !== undefined && terms ? sodaRules(context.project.manifest, soda, terms.object, tables) : [];
  if (terms) await recordContract(context, terms.contract);
  if (skip) {
    const message = `The quality rules of the contract ${terms.contract.id} were skipped, as the caller asked.`;
    findings.warnings.push({ code: CHECKS_SKIPPED, message });
  }

  const stage = await stageSource(job);
  await checkSourceStructure(job, stage);
  const deliver = await openTarget(job, stage, cleanUp);
  await checkRows(job, stage, skip, extraRules);
  if (node.to.kind === 'project') return deliver;
  // The ledger may ask for the plan again, but the target is written once.
  const steps = await deliver();
  if (context.dryRun) {
    findings.warnings.push({
      code: 'dry_run',
      message: `${stage.rowCount} rows passed the contract, and none was sent.`,
    });
  }
  return async () => steps;
}

async function openTarget(job: Job, stage: Stage, cleanUp: CleanUp): Promise<Delivery> {
  const { to } = job.node;
  if (to.kind === 'project') return landing(job, stage, to.relation);
  if (to.kind === 'dynamodb') return (await import('./dynamo/target.js')).dynamoTarget(job, stage, to, cleanUp);
  const { database, dataset } = await openRemote(job.connections, to);
  cleanUp(() => database.close());
  job.findings.transfer.output = dataset;
  return postgresTarget(job, stage, to, database);
}
