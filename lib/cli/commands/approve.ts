import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { type DecisionRequest, type DecisionSubject, decide } from '../../reports/approvals/decide.js';
import { describeDecision } from '../../reports/approvals/wording.js';
import { approvalLifecycle } from '../../run/lifecycle.js';
import { localUser } from '../../run/run-context.js';
import { type CommandSpec, command, type Output, PERIOD_AND_VERSION_HELP } from '../command.js';
import type { Invocation } from '../invocation.js';
import type { SignedAnswer } from '../stack/signed-approvals.js';
import { printable } from '../terminal.js';

const options = z.object({
  by: z.string().trim().min(1, 'must name someone').optional(),
  comment: z.string().optional(),
  digest: z.string().trim().min(1, 'must not be empty').optional(),
});

type Options = z.infer<typeof options>;

/** As they are written. With several reports, each has one value for all, or one for each, separated by commas. */
interface Written {
  readonly reports: string;
  readonly period: string | undefined;
  readonly version: string | undefined;
}

const DECISION_HELP = `
  ${PERIOD_AND_VERSION_HELP}

  To decide on several reports at once, separate their names with commas, and give one version for all or one for
  each. Either all the decisions are recorded, or none is.

  --at dates the decision. With --stack, AWS says who decides and when, so --by and --at are refused.`;

function flags(): Option[] {
  return [
    new Option('--by <name>', 'who decided (default: your user name)'),
    new Option('--comment <text>', 'why; it is kept for ever (at most 4,000 characters)'),
    new Option(
      '--digest <hex>',
      'refuse unless the version has this digest; give 8 or more digits from annals versions --json',
    ),
  ];
}

export const approveCommand = versionCommand('approve', {
  summary: 'Sign a version as correct',
  details: `
    Once as many of the report's approvers have signed as its quorum asks, the version becomes the period's correct
    one. By default, one signature by anyone is enough.

    ${DECISION_HELP}`,
  example: 'annals approve income "January 2022" 3 --by sales --comment "After the tax fix"',
});

export const rejectCommand = versionCommand('reject', {
  summary: 'Refuse a version. An approved one stays correct',
  details: `
    It ends the version's signatures, so that signing starts again. To take back an approval, use annals revoke.

    ${DECISION_HELP}`,
  example: 'annals reject income "January 2022" 4 --comment "Returns are counted twice"',
});

export const revokeCommand = command({
  usage: 'revoke <report> [period] [version]',
  summary: "Take a period's approval back, or your own signature",
  details: `
    Without a version, or with the approved one, it leaves the period without a correct version. One approver is
    enough. With another version, or while none is approved, it withdraws your own signature.

    ${DECISION_HELP}`,
  example: 'annals revoke income "January 2022" --comment "Costs are under review"',
  flags: flags(),
  options,
  run: (invocation, [reports = '', period, version], given) =>
    record(invocation, 'revoke', { reports, period, version }, given).catch((error: unknown) => {
      if (!isUnknownPeriod(error) || period === undefined || version !== undefined) throw error;
      // A whole-table report has no period to name.
      return record(invocation, 'revoke', { reports, period: undefined, version: period }, given).catch(
        (other: unknown) => {
          throw isUnknownPeriod(other) ? error : other;
        },
      );
    }),
});

function versionCommand(
  action: 'approve' | 'reject',
  help: Pick<CommandSpec, 'summary' | 'details' | 'example'>,
): CommandSpec<Options> {
  return {
    usage: `${action} <report> <period> [version]`,
    ...help,
    flags: flags(),
    options,
    run(invocation, [reports = '', first = '', second], given) {
      if (second !== undefined) return record(invocation, action, { reports, period: first, version: second }, given);
      // A whole-table report has no period to name.
      return record(invocation, action, { reports, period: undefined, version: first }, given).catch(
        (error: unknown) => {
          if (!isUnknownPeriod(error)) throw error;
          const isOne = !reports.includes(',');
          throw new UsageError(
            error.code,
            `An argument is missing: ${isOne ? `the report ${reports} needs` : 'these reports need'} a period and a version. ` +
              `List both with: annals versions${isOne ? ` ${reports}` : ''}`,
          );
        },
      );
    },
  };
}

function isUnknownPeriod(error: unknown): error is UsageError {
  return error instanceof UsageError && error.code === 'unknown_period';
}

async function record(
  invocation: Invocation,
  action: DecisionRequest['action'],
  written: Written,
  { by, comment, digest }: Options,
): Promise<Output> {
  const request = { action, subjects: subjectsOf(written, digest), comment };
  const { approvals, states, timezone, warnings } =
    (await decideOnStack(invocation, request, by)) ?? (await decideLocally(invocation, request, by));
  for (const warning of warnings) invocation.warn(warning);
  const decided = approvals.flatMap((approval, index) => (states[index] ? { approval, state: states[index] } : []));
  const [only, another] = decided;
  return {
    json: only && !another ? { ...only.approval, state: only.state } : { approvals, states },
    text: decided.map(({ approval, state }) => printable(describeDecision(approval, state, timezone))).join('\n'),
  };
}

function subjectsOf({ reports, period, version }: Written, digest: string | undefined): DecisionSubject[] {
  const names = reports.split(',').map((name) => name.trim());
  const forEachReport = (what: string, text: string | undefined): (string | undefined)[] => {
    const values = text === undefined || names.length === 1 ? [text] : text.split(',').map((value) => value.trim());
    if (values.length === names.length) return values;
    if (values.length === 1) return names.map(() => text);
    throw new UsageError(
      'bad_usage',
      `There are ${names.length} reports and ${values.length} ${what}. Give one for each.`,
    );
  };
  const [versions, digests] = [forEachReport('versions', version), forEachReport('digests', digest)];
  return names.map((report, index) => ({ report, period, version: versions[index], digest: digests[index] }));
}

type Request = Pick<DecisionRequest, 'action' | 'subjects' | 'comment'>;

/** Gives nothing without `--stack`. */
async function decideOnStack(
  invocation: Invocation,
  request: Request,
  by: string | undefined,
): Promise<SignedAnswer | undefined> {
  const stack = await invocation.stack();
  if (!stack) return undefined;
  if ((by ?? invocation.options.at) !== undefined) {
    throw new UsageError(
      'bad_usage',
      'With --stack, AWS says who decides and when. Leave out --by and --at, or use --comment.',
    );
  }
  return (await import('../stack/signed-approvals.js')).sendDecision(stack, request);
}

async function decideLocally(invocation: Invocation, request: Request, by: string | undefined): Promise<SignedAnswer> {
  const author = { by: by ?? localUser(), verified: false, at: await invocation.decidedAt() };
  return approvalLifecycle(await invocation.historyProject(), await invocation.stores(), (session) =>
    decide(session, { ...request, ...author }),
  ).catch((error: unknown) => {
    if (by !== undefined || !(error instanceof UsageError) || error.code !== 'not_an_approver') throw error;
    throw new UsageError(error.code, `${error.message} Say who you are with --by.`);
  });
}
