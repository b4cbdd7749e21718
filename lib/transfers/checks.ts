import { checkTable } from '../contracts/check-table.js';
import type { CheckOptions } from '../contracts/checks/checked-table.js';
import type { TableColumn } from '../contracts/checks/columns.js';
import { LENT_ROWS, lendRows } from '../contracts/checks/program.js';
import type { ContractReport, RuleResult } from '../contracts/report.js';
import type { Database } from '../database/database.js';
import { type Relation, sql } from '../database/sql.js';
import type { ErrorCode } from '../error-codes.js';
import { AnnalsError } from '../errors.js';
import type { Rule } from '../project/contract.js';
import type { Job, Stage } from './job.js';

/** What leaves under a contract is what it declares. */
export function declaredColumns({ terms }: Job, { columns }: Stage): readonly TableColumn[] {
  const declared = terms?.object.properties.map(({ column }) => column) ?? [];
  return declared.length === 0 ? columns : columns.filter(({ name }) => declared.includes(name));
}

export async function checkSourceStructure(job: Job, stage: Stage): Promise<void> {
  const report = await checkStage(job, stage, { groups: ['structure'] });
  if (report?.code) throw refusal(job, 'structure_mismatch', report, `the source ${job.node.from.label}`);
}

/** A target may have columns of its own, whatever the contract says of the source. */
export async function checkTargetStructure(
  job: Job,
  database: Database,
  relation: Relation,
  columns: readonly TableColumn[],
): Promise<void> {
  if (!job.terms) return;
  const { contract, object } = job.terms;
  const tolerated = columns.map(({ name }) => name);
  const subject = { contract, object: { ...object, rules: [] }, relation, columns, tolerated };
  const report = await checkTable(database, subject, { groups: ['structure'], settings: job.settings });
  if (!report.code) return;
  job.findings.contracts = [report];
  throw refusal(job, 'structure_mismatch', report, `the target ${job.node.to.label}`);
}

/** Every row is held to the contract's constraints, also when the quality rules are skipped. */
export async function checkRows(job: Job, stage: Stage, skip: boolean, extraRules: readonly Rule[]): Promise<void> {
  const report = await checkStage(job, stage, skip ? { groups: ['structure', 'constraint'] } : { extraRules });
  if (!report) return;
  for (const { outcome, rule, message } of report.rules) {
    if (outcome === 'warn') job.findings.warnings.push({ code: 'contract_warning', message: `${rule}: ${message}` });
  }
  if (!report.code) return;
  const failed = report.rules.filter(({ outcome }) => outcome === 'fail');
  const isOnlyRows = failed.length > 0 && failed.every(({ group }: RuleResult) => group === 'constraint');
  throw refusal(job, isOnlyRows ? 'invalid_row' : report.code, report, `the source ${job.node.from.label}`);
}

async function checkStage(job: Job, stage: Stage, options: CheckOptions): Promise<ContractReport | undefined> {
  if (!job.terms) return undefined;
  const { context, node, settings } = job;
  const { from, to } = node;
  // SQL rules run in the project's database, so they see the schema of whichever table is there.
  const named = from.kind === 'project' ? from : to.kind === 'project' ? to : from.kind === 'postgres' ? from : node;
  const subject = {
    ...job.terms,
    relation: named.relation,
    columns: stage.columns,
    rows: LENT_ROWS,
    nodes: context.project.manifest.nodes,
  };
  const setup = [lendRows(sql`select * from ${stage.table}`).text];
  const report = await checkTable(context.database, subject, { ...options, clock: context.run.clock, settings, setup });
  job.findings.contracts = [report];
  return report;
}

function refusal({ node }: Job, code: ErrorCode, { message }: ContractReport, side: string): AnnalsError {
  return new AnnalsError(code, `The transfer ${node.name} refused ${side}, and wrote nothing.\n${message}`);
}
