import { checkTable } from '../contracts/check-table.js';
import type { CheckOptions } from '../contracts/checks/checked-table.js';
import type { TableColumn } from '../contracts/checks/columns.js';
import { EXPOSED_ROWS, exposeRows } from '../contracts/checks/program.js';
import type { ContractReport } from '../contracts/report.js';
import type { Database } from '../database/database.js';
import { type Relation, sql } from '../database/sql.js';
import type { ErrorCode } from '../error-codes.js';
import { AnnalsError } from '../errors.js';
import type { Rule } from '../project/contract.js';
import type { ActiveTransfer, Stage } from './active-transfer.js';

/** Under a contract, only the columns that it declares are sent. */
export function declaredColumns({ contracted }: ActiveTransfer, { columns }: Stage): readonly TableColumn[] {
  const declared = contracted?.object.properties.map(({ column }) => column) ?? [];
  return declared.length === 0 ? columns : columns.filter(({ name }) => declared.includes(name));
}

export async function checkSourceStructure(transfer: ActiveTransfer, stage: Stage): Promise<void> {
  const report = await checkStage(transfer, stage, { groups: ['structure'] });
  if (report?.code) throw refusal(transfer, 'structure_mismatch', report, `the source ${transfer.node.from.label}`);
}

/** A target may have columns of its own, whatever the contract says of the source. */
export async function checkTargetStructure(
  transfer: ActiveTransfer,
  database: Database,
  relation: Relation,
  columns: readonly TableColumn[],
): Promise<void> {
  if (!transfer.contracted) return;
  const { contract, object } = transfer.contracted;
  const tolerated = columns.map(({ name }) => name);
  const subject = { contract, object: { ...object, rules: [] }, relation, columns, tolerated };
  const report = await checkTable(database, subject, { groups: ['structure'], settings: transfer.settings });
  if (!report.code) return;
  transfer.findings.contracts = [report];
  throw refusal(transfer, 'structure_mismatch', report, `the target ${transfer.node.to.label}`);
}

/** Every row is held to the contract's constraints, also when the quality rules are skipped. */
export async function checkRows(
  transfer: ActiveTransfer,
  stage: Stage,
  skip: boolean,
  extraRules: readonly Rule[],
): Promise<void> {
  const report = await checkStage(transfer, stage, skip ? { groups: ['structure', 'constraint'] } : { extraRules });
  if (!report) return;
  for (const { outcome, rule, message } of report.rules) {
    if (outcome === 'warn')
      transfer.findings.warnings.push({ code: 'contract_warning', message: `${rule}: ${message}` });
  }
  if (!report.code) return;
  const failed = report.rules.filter(({ outcome }) => outcome === 'fail');
  const isOnlyRows = failed.length > 0 && failed.every(({ group }) => group === 'constraint');
  throw refusal(transfer, isOnlyRows ? 'invalid_row' : report.code, report, `the source ${transfer.node.from.label}`);
}

async function checkStage(
  transfer: ActiveTransfer,
  stage: Stage,
  options: CheckOptions,
): Promise<ContractReport | undefined> {
  if (!transfer.contracted) return undefined;
  const { context, node, settings } = transfer;
  const { from, to } = node;
  // SQL rules run in the project's database, so they see the schema of whichever table is there.
  const named = from.kind === 'project' ? from : to.kind === 'project' ? to : from.kind === 'postgres' ? from : node;
  const subject = {
    ...transfer.contracted,
    relation: named.relation,
    columns: stage.columns,
    rows: EXPOSED_ROWS,
    nodes: context.project.manifest.nodes,
  };
  const setup = [exposeRows(sql`select * from ${stage.table}`).text];
  const report = await checkTable(context.database, subject, { ...options, clock: context.run.clock, settings, setup });
  transfer.findings.contracts = [report];
  return report;
}

function refusal({ node }: ActiveTransfer, code: ErrorCode, { message }: ContractReport, side: string): AnnalsError {
  return new AnnalsError(code, `The transfer ${node.name} refused ${side}, and wrote nothing.\n${message}`);
}
