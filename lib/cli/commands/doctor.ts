import { Option } from 'commander';
import { z } from 'zod';
import { ConnectionError } from '../../database/database.js';
import { UsageError } from '../../errors.js';
import { databaseOfTarget } from '../../run/disposable-stores.js';
import { withScopeZone } from '../../run/scope-zone.js';
import { command } from '../command.js';
import { checkConnection, checkRights } from '../doctor/access.js';
import { checkApprovers } from '../doctor/approvers.js';
import { checkCaptures } from '../doctor/capture.js';
import { checkDatabaseNames } from '../doctor/database-names.js';
import type { Finding } from '../doctor/finding.js';
import { findingsOutput } from '../doctor/findings-output.js';
import { checkHome } from '../doctor/home.js';
import { checkAppendOnly, checkNodes, checkReplay } from '../doctor/models.js';
import { checkNotify } from '../doctor/notify.js';
import { asWarningsWhileDbtBuilds, checkParse } from '../doctor/project.js';
import { checkSnapshots } from '../doctor/snapshots.js';
import { checkTracking } from '../doctor/tracking.js';
import { positiveInteger } from '../flags.js';
import type { Invocation } from '../invocation.js';

type Labelled = Finding & { readonly check: string };

export const doctorCommand = command({
  usage: 'doctor',
  summary: 'Check the project and its database, and say what to mend',
  details: `
    It checks the connection, rights and ownership, and whether the database is a copy. Of each snapshot, it checks
    the indexes, updated_at, checked columns that change too often, and capture. It looks for nodes that would fail,
    append-only models without full_refresh: false, and reports that cannot be replayed. It also checks tracked
    inputs, approvers, webhooks and jobs, and with --stack the deployment.

    It changes no history. It exits with 1 on an error, and with 0 if it only warns.`,
  example: 'annals doctor',
  flags: [new Option('--long-statement <seconds>', 'with --stack, also try a statement that takes so long')],
  options: z.object({ longStatement: positiveInteger.optional() }),
  async run(invocation, _args, { longStatement }) {
    const stack = await invocation.stack();
    if (longStatement && !stack)
      throw new UsageError('bad_usage', '--long-statement tries the Data API, so it needs --stack.');
    const { manifest } = await invocation.historyProject();
    const { checkJobs } = await import('../doctor/jobs.js');
    const findings = [
      ...(await checkDatabase(invocation)),
      ...label('append_only', checkAppendOnly(manifest)),
      ...label('replay', checkReplay(manifest)),
      ...label('approvers', checkApprovers(manifest)),
      ...label('jobs', checkJobs(manifest)),
      ...label('notify', checkNotify(await invocation.historyProject(), stack !== undefined)),
    ];
    if (stack && !findings.some((finding) => finding.check === 'connection' && isError(finding))) {
      const { checkStack } = await import('../doctor/stack.js');
      const target = { project: await invocation.historyProject(), database: await invocation.database() };
      findings.push(...label('stack', await checkStack(stack, target, longStatement)));
    }
    return findingsOutput(invocation, findings);
  },
});

async function checkDatabase(invocation: Invocation): Promise<Labelled[]> {
  const project = await invocation.historyProject();
  const parseFault = await invocation.project().then(
    () => undefined,
    (error: unknown) => error,
  );
  let ofNodes: readonly Finding[] = checkNodes(project.manifest);
  try {
    const database = await databaseOfTarget(project, await invocation.database());
    const target = { project: await withScopeZone(project, database), database };
    const findings = [
      ...label('connection', await checkConnection(target)),
      ...label('project', parseFault ? await checkParse(target, parseFault) : []),
      ...label('rights', await checkRights(target)),
      ...label('databases', await checkDatabaseNames(target)),
    ];
    ofNodes = await asWarningsWhileDbtBuilds(target, ofNodes);
    if (findings.some(isError)) return [...findings, ...label('nodes', ofNodes)];
    // Templates need the ledger's functions and may run statements, none of which must stay.
    return await database.dryRun(async (inDryRun) => [
      ...findings,
      ...label('copy', await checkHome({ ...target, database: inDryRun })),
      ...label('snapshots', await checkSnapshots({ ...target, database: inDryRun })),
      ...label('tracking', await checkTracking({ ...target, database: inDryRun })),
      ...label('capture', await checkCaptures({ ...target, database: inDryRun })),
      ...label('nodes', ofNodes),
    ]);
  } catch (error) {
    if (!(error instanceof ConnectionError)) throw error;
    const failure: Finding = { status: 'error', subject: 'connection', message: error.message, fix: null };
    return [...label('connection', [failure]), ...label('nodes', ofNodes)];
  }
}

function label(check: string, findings: readonly Finding[]): Labelled[] {
  return findings.map((finding) => ({ check, ...finding }));
}

function isError({ status }: Finding): boolean {
  return status === 'error';
}
