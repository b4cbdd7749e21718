import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { plan } from '../../plan/plan.js';
import { command } from '../command.js';
import { planAsMarkdown } from '../plan/markdown.js';
import { planAsText } from '../plan/text.js';
import { printable } from '../terminal.js';

export const planCommand = command({
  usage: 'plan [reports...]',
  summary: 'Show what a build of the working tree would do to recorded figures, and write nothing',
  example: 'annals plan --markdown --fail-on-restated',
  flags: [
    new Option('--markdown', 'print a comment for a pull request'),
    new Option('--fail-on-restated', 'exit with 1 if an approved period would move'),
    new Option('-f, --full-refresh', 'plan a build that rebuilds incremental models'),
  ],
  options: z.object({
    markdown: z.boolean().default(false),
    failOnRestated: z.boolean().default(false),
    fullRefresh: z.boolean().default(false),
  }),
  async run(invocation, reports, { markdown, failOnRestated, fullRefresh }) {
    if (markdown && invocation.options.json) throw new UsageError('bad_usage', 'Give --markdown or --json, not both.');
    const planned = await plan(await invocation.workingTree(), await invocation.database(), {
      reports,
      fullRefresh,
      at: await invocation.at(),
      log: (message) => invocation.terminal.err(`${printable(message)}\n`),
    });
    return {
      json: planned,
      text: markdown ? planAsMarkdown(planned) : planAsText(planned, invocation.paint),
      failed: planned.reports.some(({ error }) => error) || (failOnRestated && planned.restated > 0),
    };
  },
});
