/**
 * Ending a history on purpose. `retire` checks the request and revokes a report's approvals, and `retire-table` gives
 * each table another name and its last batch. No row is removed, from the database or from the archive.
 */
import { randomUUID } from 'node:crypto';
import { updateArchive } from '../archive/write/write.js';
import { describeRelation } from '../database/sql.js';
import { AnnalsError, UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import { isRetired } from '../history/retired.js';
import type { Session, Stores } from '../history/session.js';
import { archiveHeads } from '../ledger/archive-state.js';
import { isOwnColumn, listHistoryTables, type TableRecord } from '../ledger/batches.js';
import { describeRelationNow } from '../ledger/describe.js';
import type { Project } from '../project/manifest.js';
import { mirrorReport } from '../reports/approvals/mirror.js';
import { refuseUnlessAllowed, refuseUnlessListed, rulesOf } from '../reports/approvals/rules.js';
import { appendDecision, currentApprovals, readTrail } from '../reports/approvals/trail.js';
import { type RunKind, runLifecycle } from '../run/lifecycle.js';
import { openSessionAfterRuns } from '../run/open-session.js';
import type { RunControls } from '../run/request.js';
import type { RunResult } from '../run/result.js';
import { localUser } from '../run/run-context.js';
import type { Approval } from '../stores/approvals/approval-event.js';
import { retiredIdentity, retireTable } from './retire-table.js';

export interface RetireRequest {
  /** Snapshots, reports and incremental models, or all the history of the project in its target schema. */
  readonly names: readonly string[] | 'scope';
  readonly reason: string;
  readonly by?: string | undefined;
  readonly at?: string | undefined;
  /** Asked once everything is checked, and before anything is changed. */
  readonly confirm: (plan: readonly Retirement[]) => Promise<boolean>;
  /** For approvals that only another process may write. */
  readonly revoke?: ((approval: Approval, comment: string) => Promise<unknown>) | undefined;
}

export interface Retirement {
  readonly name: string;
  readonly kind: TableRecord['kind'];
  readonly retiredAs: string;
  /** Where its rows are afterwards. Null when the table is gone. */
  readonly relation: string | null;
  readonly approvalsRevoked: number;
}

export async function retire(
  project: Project,
  stores: Stores,
  request: RetireRequest,
  controls: Omit<RunControls, 'handOver'> = {},
): Promise<RunResult & { readonly retired: readonly Retirement[] }> {
  const { names, reason, by = localUser(), at } = request;
  const session = await openSessionAfterRuns(project, stores);
  const tables = await tablesNamed(session, names);
  await updateArchive(session);
  const planned: { table: TableRecord; approvals: Approval[]; retirement: Retirement }[] = [];
  for (const table of tables) {
    const approvals = await approvalsInForce(session, table);
    if (approvals.length > 0 && !request.revoke) {
      refuseUnlessAllowed(session, table.name, false);
      refuseUnlessListed(rulesOf(project.manifest, table.name), table.name, by);
    }
    planned.push({ table, approvals, retirement: await planRetirement(session, table, approvals.length) });
  }
  if (!(await request.confirm(planned.map(({ retirement }) => retirement)))) {
    throw new AnnalsError('cancelled', 'Nothing was retired.');
  }

  const revoke = request.revoke ?? ((approval, comment) => revokeHere(session, approval, { by, comment, at }));
  const retired: Retirement[] = [];
  const kind: RunKind = {
    asked: { command: 'retire', request: names === 'scope' ? { scope: true } : { names }, at, caller: by },
    flags: {},
    session,
    async work(context, { record }) {
      for (const { table, approvals, retirement } of planned) {
        // Approvals go by the report's name, and must not pass to the next report that has it.
        for (const approval of approvals) await revoke(approval, `The report was retired: ${reason}`);
        if (approvals.length > 0) await mirrorReport(session, table.name);
        const entry = await retireTable(table, { by, reason }, context);
        if (entry) record(entry);
        if (entry?.status === 'success') retired.push(retirement);
      }
      return true;
    },
  };
  const { result } = await runLifecycle(project, stores, kind, controls);
  return { ...result, status: retired.length === planned.length ? result.status : 'error', retired };
}

async function tablesNamed({ database, scope }: Session, names: RetireRequest['names']): Promise<TableRecord[]> {
  const live = (await listHistoryTables(database, scope.id)).filter((table) => !isRetired(table));
  if (names === 'scope') return live;
  const found = names.map((name) => {
    const [table, ...others] = live.filter((one) => one.name === name || one.node === name);
    if (table && others.length === 0) return table;
    if (table) {
      const ids = [table, ...others].map(({ node }) => node).join(', ');
      throw new UsageError('ambiguous_table', `Several histories have the name ${name}. Name one by its id: ${ids}.`);
    }
    const known = live.map((one) => one.name);
    throw new UsageError('unknown_table', `There is no history ${name} to retire.${didYouMean(name, known)}`);
  });
  return [...new Set(found)];
}

async function approvalsInForce(session: Session, { kind, name }: TableRecord): Promise<Approval[]> {
  if (kind !== 'report') return [];
  await mirrorReport(session, name);
  return currentApprovals(await readTrail(session, name));
}

async function planRetirement(
  { database, scope }: Session,
  table: TableRecord,
  approvalsRevoked: number,
): Promise<Retirement> {
  const found = await describeRelationNow(database, table.relation);
  const isThere = found.kind === 'table' && found.columns.some(isOwnColumn);
  const head = (await archiveHeads(database, scope.id)).find((one) => one.table === table.id);
  // The archive takes batches in order, so it would never learn of the retirement.
  if (!isThere && head && head.number < table.last.number) {
    throw new AnnalsError(
      'batches_lost',
      `The table of ${table.name} is gone, and the archive lacks its last batches. First run: ` +
        `annals restore --select ${table.name} --accept-loss`,
    );
  }
  const { name: retiredAs, relation } = retiredIdentity(table);
  const { name, kind } = table;
  return { name, kind, retiredAs, relation: isThere ? describeRelation(relation) : null, approvalsRevoked };
}

async function revokeHere(
  session: Session,
  { report, period, version, digest }: Approval,
  author: { readonly by: string; readonly comment: string; readonly at: string | undefined },
): Promise<void> {
  const decision = { action: 'revoke', period, version, digest, verified: false, ...author } as const;
  await appendDecision(session, report, randomUUID(), () => decision);
}
