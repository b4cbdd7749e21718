import { randomUUID } from 'node:crypto';
import { Layout } from '../../archive/format/layout.js';
import { SELF_CHECK, selfCheckAnswer } from '../../aws/self-check.js';
import type { Database } from '../../database/database.js';
import { qualified, quoteIdent, sql } from '../../database/sql.js';
import { AnnalsError, hasErrorName } from '../../errors.js';
import { hasLedger } from '../../ledger/migrate.js';
import { jobsStartedBySchedule } from '../../ledger/runs.js';
import type { Project } from '../../project/manifest.js';
import { scopeNameOf } from '../../run/open-session.js';
import { invokeFunction } from '../stack/invoke-function.js';
import { runToEnd } from '../stack/remote-run.js';
import { callApprovalsUrl } from '../stack/signed-approvals.js';
import type { Stack } from '../stack/stack.js';
import { probeConsoleLogin, probeSignIn } from './console.js';
import { failUnless, probeCancel, probeErrors, probeLongStatement, probeSizes, probeSqlText } from './data-api.js';
import { type DoctorTarget, type Finding, okFinding } from './finding.js';

/** What only a real account can show. `longSeconds` adds a statement that sleeps for so long. */
export async function checkStack(
  stack: Stack,
  { project, database }: DoctorTarget,
  longSeconds?: number,
): Promise<Finding[]> {
  const { ApprovalsFunctionName, TransferFunctionName, ConsoleUrl, ConsoleSecretArn, ConsoleFunctionName } =
    stack.outputs;
  const probes: [string, () => Promise<string | Finding>][] = [
    ['Data API', () => probeSqlText(database)],
    ['Data API', () => probeErrors(database)],
    ['Data API', () => probeSizes(database)],
    ['Data API', () => probeCancel(database)],
    ['Data API', async () => (longSeconds ? probeLongStatement(database, longSeconds) : LONG_STATEMENT_NOT_TRIED)],
    ['run function', () => probeRun(stack)],
    ['archive', () => probeArchive(stack, project)],
    ['approvals URL', () => probeApprovalsUrl(stack)],
    ['approvals table', () => selfCheck(stack, ApprovalsFunctionName, 'Its function can send it transactions.')],
    ['schedules', () => probeSchedules(project, database)],
  ];
  // A cluster that the deployment made has logins of its making too.
  if (!stack.outputs.LoaderSecretArn) probes.unshift(['grants', () => grantsOf(project, database)]);
  if (TransferFunctionName) {
    const passed = 'Their function reaches the cluster, and logs in at each PostgreSQL connection.';
    probes.push(['transfers', () => selfCheck(stack, TransferFunctionName, passed)]);
  }
  if (ConsoleUrl && ConsoleSecretArn && ConsoleFunctionName) {
    probes.push(
      ['console', () => probeSignIn(ConsoleUrl)],
      ['console', async () => probeConsoleLogin(await stack.databaseAs(ConsoleSecretArn), project)],
      ['console', () => selfCheck(stack, ConsoleFunctionName, 'Its approvals function takes its signed messages.')],
    );
  }
  const findings: Finding[] = [];
  for (const [subject, probe] of probes) {
    const found = await probe().catch((error): Finding => {
      if (!(error instanceof AnnalsError)) throw error;
      // The caller's own rights say nothing about the deployment.
      if (isDenial(error)) return { status: 'warn', subject, message: `Not tried. ${error.message}`, fix: null };
      return { status: 'error', subject, message: error.message, fix: null };
    });
    findings.push(typeof found === 'string' ? okFinding(subject, found) : found);
  }
  return findings;
}

const LONG_STATEMENT_NOT_TRIED: Finding = {
  status: 'warn',
  subject: 'Data API',
  message: 'Not tried: whether a statement may go on long after its call of 45 seconds.',
  fix: 'Once, add --long-statement 3600, or the seconds of your slowest node.',
};

function isDenial({ code, cause }: AnnalsError): boolean {
  return code === 'access_denied' || (code === 'archive_unreachable' && hasErrorName(cause, 'AccessDenied'));
}

async function selfCheck(stack: Stack, functionName: string, passed: string): Promise<string> {
  const { answer, failure } = await invokeFunction(stack, functionName, SELF_CHECK);
  const problems = failure ? [failure.problem] : selfCheckAnswer.parse(answer).problems;
  failUnless(problems.length === 0, problems.join(' '));
  return passed;
}

/** A run of no nodes still makes the ledger and writes the archive and Glue, with the function's own role. */
async function probeRun(stack: Stack): Promise<string> {
  const { status, warnings } = await runToEnd(stack, {
    command: 'test',
    exclude: ['fqn:*'],
    runKey: `doctor-${randomUUID()}`,
  });
  const failures = warnings.filter((warning) => /\b(archive|approvals|Glue)\b/i.test(warning));
  failUnless(
    status === 'success' && failures.length === 0,
    `A run of no nodes ended as ${status}. ${failures.join(' ')}`,
  );
  return 'It starts, and a run of no nodes reaches the ledger and the archive.';
}

/** Writes an object's own bytes over it, so that nothing is lost even if S3 lets it. */
async function probeArchive(stack: Stack, project: Project): Promise<string> {
  const archive = await stack.archive();
  const key = new Layout(scopeNameOf(project)).scope;
  const content = await archive.get(key);
  failUnless(content !== undefined, `No run has written ${archive.location}/${key}.`);
  failUnless(!(await archive.putNew(key, content)), 'S3 let a conditional write replace an object.');
  return 'It can be read, and refuses to write an object twice.';
}

/** The handler answers 405 only once it has found the signer's ARN in the request. */
async function probeApprovalsUrl(stack: Stack): Promise<string> {
  const { status } = await callApprovalsUrl(stack, 'GET');
  failUnless(status === 405, `It answered a signed request with HTTP ${status}. Its function's log says more.`);
  return 'It takes signed requests, and learns who signed them.';
}

async function probeSchedules(project: Project, database: Database): Promise<string | Finding> {
  const jobs = Object.entries(project.manifest.jobs).flatMap(([name, job]) =>
    job.enabled && job.schedule ? name : [],
  );
  if (jobs.length === 0) return 'No job is scheduled.';
  const started = (await hasLedger(database)) ? await jobsStartedBySchedule(database, scopeNameOf(project)) : [];
  const neverStarted = jobs.filter((job) => !started.includes(job));
  if (neverStarted.length === 0) return 'Each has started a run.';
  return {
    status: 'warn',
    subject: 'schedules',
    message: `No schedule has started ${neverStarted.join(', ')} yet.`,
    fix: 'Look again after their times. If they have passed, read the dead letters.',
  };
}

async function grantsOf({ manifest }: Project, database: Database): Promise<Finding> {
  const [[user, name] = []] = await database.query(sql`select current_user::text, current_database()::text`);
  const sources = Object.values(manifest.nodes).flatMap(({ kind, relation }) => (kind === 'source' ? relation : []));
  const grants = [
    `grant connect, temporary, create on database ${quoteIdent(name ?? '')}`,
    ...sources.map(({ schema }) => `grant usage on schema ${quoteIdent(schema)}`),
    ...sources.map((relation) => `grant select on ${qualified(relation).text}`),
  ];
  return {
    status: 'ok',
    subject: 'grants',
    message: `The cluster is your own, so its owner gives ${user} these:`,
    fix: [...new Set(grants)].map((grant) => `${grant} to ${quoteIdent(user ?? '')};`).join('\n'),
  };
}
