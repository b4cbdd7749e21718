import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { type Retirement, type RetireRequest, retire } from '../../retirement/retire.js';
import { type CommandSpec, command } from '../command.js';
import { confirmed } from '../confirm.js';
import type { Invocation } from '../invocation.js';
import { showProgress } from '../run-output.js';
import { printable } from '../terminal.js';

const NEXT = 'A node that the project still has starts a new history at its next run.';

export const retireCommand: CommandSpec = command({
  usage: 'retire [name...]',
  summary: 'End the history of a snapshot, a report or an incremental model, and free its name',
  details: `
    The table gets a name such as orders_snapshot_retired_1a2b3c4d, under which it can still be read. No row is
    deleted. A report's approvals are revoked. A node that has the old name starts a new history at its next run.

    It also takes a history whose node or table is gone. Views on the old table read the retired one until their models
    run. You may drop a retired table: verify does not miss it, and restore --select brings it back.

    Give names or --scope. It asks first. Without a terminal or --yes, it only shows what it would do, and exits with
    2.`,
  example: 'annals retire orders_snapshot --reason "replaced by order_lines_snapshot"',
  flags: [
    new Option('--scope', "all the project's history in this target schema"),
    new Option(
      '--reason <text>',
      'why; it is kept for ever (required, at most 1,000 characters)',
    ).makeOptionMandatory(),
    new Option('--by <name>', 'who (default: your user name)'),
    new Option('-y, --yes', 'do not ask first'),
  ],
  options: z.object({
    scope: z.boolean().default(false),
    reason: z.string().trim().min(1, 'must not be empty').max(1000),
    by: z.string().trim().min(1, 'must not be empty').max(200).optional(),
    yes: z.boolean().default(false),
  }),
  async run(invocation, names, { scope, reason, by, yes }) {
    const hasNames = names.length > 0;
    if (scope === hasNames) throw new UsageError('bad_usage', 'Name what to retire, or pass --scope, but not both.');
    const request: RetireRequest = {
      names: scope ? 'scope' : names,
      reason,
      by,
      at: await invocation.at(),
      confirm: async (plan) => yes || (await ask(invocation, plan)),
      revoke: await signedRevocation(invocation),
    };
    const controls = await showProgress(invocation);
    const result = await retire(await invocation.historyProject(), await invocation.stores(), request, controls);
    for (const warning of result.warnings) invocation.warn(warning);
    const title = invocation.paint('bold', `Retired ${counted(result.retired.length, 'history', 'histories')}.`);
    const text = ['', title, ...result.retired.map(describe).map(printable), NEXT].join('\n');
    return { json: result, text, failed: result.status !== 'success' };
  },
});

function ask({ terminal }: Invocation, plan: readonly Retirement[]): Promise<boolean> {
  const title = `This ends ${counted(plan.length, 'history', 'histories')} for good. No row is deleted.`;
  return confirmed(terminal, [printable([title, ...plan.map(describe), NEXT].join('\n'))], 'Retire');
}

function describe({ name, retiredAs, relation, approvalsRevoked }: Retirement): string {
  const revoked = approvalsRevoked > 0 ? `, with ${counted(approvalsRevoked, 'approval')} revoked` : '';
  return `  ${name} becomes ${retiredAs}, ${relation === null ? 'whose table is gone' : `in ${relation}`}${revoked}`;
}

/** A deployment's approvals are written by its own function, under the caller's ARN. */
async function signedRevocation(invocation: Invocation): Promise<RetireRequest['revoke']> {
  const stack = await invocation.stack();
  if (!stack) return undefined;
  const { sendDecision } = await import('../stack/signed-approvals.js');
  return ({ report, period }, comment) =>
    sendDecision(stack, { action: 'revoke', subjects: [{ report, period }], comment });
}
