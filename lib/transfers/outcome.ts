import { z } from 'zod';
import { isBadValueState, SqlError } from '../database/database.js';
import { json, sql } from '../database/sql.js';
import type { NodeContext } from '../engine/context.js';
import type { Work } from '../engine/execute.js';
import type { ErrorCode } from '../error-codes.js';
import type { AnnalsError } from '../errors.js';
import type { Entry } from '../ledger/entries.js';
import { queryJson } from '../ledger/json-queries.js';
import { note, type Step, warn } from '../ledger/steps.js';
import type { TransferNode } from '../project/manifest.js';
import type { Findings } from './job.js';

// How a transfer's findings reach its entry, however it ends.

export function recordFindings({ transfer, contracts, warnings }: Findings): Step[] {
  return [
    ...warnings.map(({ code, message }) => warn(code, message)),
    note('transfer', sql`select ${json(transfer)}`),
    note('contracts', sql`select ${json(contracts)}`),
  ];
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

/** A landing that fails inside the ledger's statement takes its notes back with its rows. */
export async function completeFailure(
  context: NodeContext,
  node: TransferNode,
  entry: Entry,
  findings: Findings,
): Promise<Entry> {
  const error: Entry['error'] =
    entry.error && isBadValueState(entry.error.sqlState) ? { ...entry.error, code: 'invalid_row' } : entry.error;
  const details = await detailsOf(context, node, findings, error?.code);
  await context.database.query(sql`
    update annals.entries
    set error_code = ${error?.code ?? null}, details = ${json(details)}, warnings = ${json(findings.warnings)}
    where run_id = ${context.run.id}::uuid and node = ${node.id}`);
  return { ...entry, error, details, warnings: findings.warnings };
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
  { transfer, contracts }: Findings,
  code: ErrorCode | undefined,
): Promise<Entry['details']> {
  const broken = contracts.flatMap((report) => (report.code ? { ...report, code } : []));
  const events = await queryJson(database, sql`annals.broken_events(${name}, ${json(broken)})`, z.array(z.json()));
  return { transfer, contracts, events };
}
