import { isBadValueState, SqlError } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Work } from '../engine/execute.js';
import type { ErrorCode } from '../error-codes.js';
import type { AnnalsError } from '../errors.js';
import { brokenContractEvents } from '../ledger/contracts.js';
import { amendEntry, type Entry } from '../ledger/entries.js';
import { named, note, type Step, warn } from '../ledger/steps.js';
import type { TransferNode } from '../project/manifest.js';
import type { Findings } from './active-transfer.js';

// How a transfer's findings reach its entry, however it ends.

export function recordFindings({ details, contracts, warnings }: Findings): Step[] {
  return named(
    'record what the transfer found',
    ...warnings.map(({ code, message }) => warn(code, message)),
    note('transfer', sql`select ${json(details)}`),
    note('contracts', sql`select ${json(contracts)}`),
  );
}

export async function recordFailure(
  context: NodeContext,
  node: TransferNode,
  cause: AnnalsError,
  findings: Findings,
): Promise<Work> {
  const error = failureOf(node, cause);
  const details = await detailsOf(context, node, findings, error.code);
  return { steps: [], outcome: { status: 'error', error, warnings: findings.warnings, details } };
}

/** A write to the project's database that fails inside `annals.apply` is rolled back with its findings. This adds them. */
export async function completeFailure(
  context: NodeContext,
  node: TransferNode,
  entry: Entry,
  findings: Findings,
): Promise<Entry> {
  const error: Entry['error'] =
    entry.error && isBadValueState(entry.error.sqlState) ? { ...entry.error, code: 'invalid_row' } : entry.error;
  const details = await detailsOf(context, node, findings, error?.code);
  return amendEntry(context.database, context.run.id, { ...entry, error, warnings: findings.warnings }, details);
}

function failureOf({ name }: TransferNode, error: AnnalsError): NonNullable<Entry['error']> {
  if (!(error instanceof SqlError)) return { code: error.code, message: error.message };
  const { sqlState, detail, hint } = error.fields;
  const message = [`The transfer ${name} failed: ${error.message}`, detail, hint].filter(Boolean).join('\n');
  return { code: isBadValueState(sqlState) ? 'invalid_row' : error.code, message, sqlState };
}

/** An event has the transfer's code, which tells an invalid row from a failed rule. */
async function detailsOf(
  { database }: NodeContext,
  { name }: TransferNode,
  { details, contracts }: Findings,
  code: ErrorCode | undefined,
): Promise<Entry['details']> {
  const broken = contracts.flatMap((report) => (report.code ? { ...report, code } : []));
  return { transfer: details, contracts, events: await brokenContractEvents(database, name, broken) };
}
