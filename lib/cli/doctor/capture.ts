import { randomUUID } from 'node:crypto';
import { sessionSettings } from '../../database/settings.js';
import { quoteIdent, sql } from '../../database/sql.js';
import { defineQuery, onlyQuery } from '../../engine/user-sql.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { type Backlog, listCaptures, type PossibleCapture, readBacklog } from '../../ledger/captures.js';
import { type Description, describe } from '../../ledger/describe.js';
import { findScopeIfLedger } from '../../ledger/scopes.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { renderNode } from '../../project/render.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { hostOutsideRun } from '../../run/host-outside-run.js';
import { scopeNameOf } from '../../run/open-session.js';
import { nodeOf, wantsCapture, whyImpossible } from '../../snapshots/capture/trigger.js';
import { plainKey } from '../../snapshots/source/source.js';
import { type DoctorTarget, type Finding, okFinding } from './finding.js';

type Problem = Omit<Finding, 'subject'>;

/** For each captured snapshot: what it lacks, and how much its log holds. */
export async function checkCaptures(target: DoctorTarget): Promise<Finding[]> {
  const { project, database } = target;
  const { manifest } = project;
  const scope = await findScopeIfLedger(database, scopeNameOf(project));
  const findings: Finding[] = [];

  for (const node of Object.values(manifest.nodes)) {
    if (node.kind !== 'snapshot' || !wantsCapture(node, manifest)) continue;
    const subject = `capture ${node.name}`;
    const description = await describeCapture(target, node, scope?.id ?? randomUUID());
    if (!description?.capture) continue;
    const { capture, unique } = description;
    const problems: Problem[] =
      'never' in capture
        ? [{ status: 'error', message: whyImpossible(node, capture.never), fix: null }]
        : problemsOf(capture, unique || capture.isUniqueOverParts, await currentRole(target));
    findings.push(...problems.map((problem) => ({ subject, ...problem })));
    if (capture.id !== null) findings.push(okFinding(subject, backlogText(await readBacklog(database, capture.id))));
    else if (problems.length === 0) findings.push(okFinding(subject, 'Its next run puts the trigger on its source.'));
  }

  for (const capture of scope ? await listCaptures(database, scope.id) : []) {
    const node = nodeOf(capture, manifest);
    if (node?.kind === 'snapshot' && wantsCapture(node, manifest)) continue;
    const name = capture.table?.name ?? capture.node;
    findings.push({
      status: 'warn',
      subject: `capture ${name}`,
      message: `The project no longer captures it. ${backlogText(await readBacklog(database, capture.id))}`,
      fix: node
        ? `Record those and remove the trigger: annals snapshot --select ${name}`
        : `Put the snapshot back to record those, or drop them: annals retire ${name}`,
    });
  }
  return findings;
}

function problemsOf(capture: PossibleCapture, isUnique: boolean, role: string): Problem[] {
  const { id, source, isInstalled, withoutRight, otherOwners, whyWhole } = capture;
  const becomeOwner = otherOwners.map((owner) => `grant ${owner} to ${quoteIdent(role)};`).join('\n');
  if (!isInstalled && withoutRight.length > 0) {
    const least = `grant trigger on ${withoutRight.join(', ')} to ${quoteIdent(role)};`;
    const fix = `${becomeOwner}\n-- or, at the cost of reading the whole source in each run:\n${least}`.trim();
    const message = `${role} may not put a trigger on ${source.from}.`;
    return [{ status: 'error', message, fix: otherOwners.length > 0 ? fix : least }];
  }
  const slow = 'so each run reads the whole source too';
  if (otherOwners.length > 0 && (!isInstalled || whyWhole !== null)) {
    const message = `${role} does not own ${source.from}, and its trigger misses writes in replica mode, ${slow}.`;
    return [{ status: 'warn', message, fix: becomeOwner }];
  }
  if (!isUnique) {
    return [{ status: 'warn', message: `Its key has no unique index, ${slow}.`, fix: `Give ${source.from} one.` }];
  }
  if (id !== null && !isInstalled) {
    const message = `Its trigger on ${source.from} is missing or disabled, so changes are not being logged.`;
    return [{ status: 'warn', message, fix: 'Run the snapshot, which mends it.' }];
  }
  return [];
}

function backlogText({ changes, bytes, oldest }: Backlog): string {
  const since = oldest === null ? '' : ` since ${oldest}`;
  return `Its backlog is ${counted(changes, 'change')}${since}, in a log of ${counted(Math.ceil(bytes / 1024), 'kB', 'kB')}.`;
}

/** Nothing if the query does not run, which the check of snapshots reports. */
async function describeCapture(
  { project, database }: DoctorTarget,
  node: SnapshotNode,
  scope: string,
): Promise<Description | undefined> {
  const options = { command: 'doctor', at: undefined, fullRefresh: false, log: () => undefined };
  const host = await hostOutsideRun(project, database, options);
  try {
    const query = await host.toSend(onlyQuery(await renderNode(project.manifest, node, host)));
    const answer = await describe(database, {
      scope,
      node: node.id,
      relation: node.relation,
      settings: sessionSettings(project.manifest.timezone),
      statements: [await secretsOf(project).reveal(defineQuery(query).text)],
      key: plainKey(node.snapshot),
      capture: true,
    });
    return 'error' in answer ? undefined : answer;
  } catch (error) {
    if (error instanceof AnnalsError) return undefined;
    throw error;
  }
}

async function currentRole({ database }: DoctorTarget): Promise<string> {
  return (await database.query(sql`select current_user::text`))[0]?.[0] ?? '';
}
