import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { dbtLogic } from '../../plan/dbt-logic.js';
import type { Logic } from '../../plan/logic.js';
import { plan } from '../../plan/plan.js';
import type { Project } from '../../project/manifest.js';
import { projectOfBuild, reportsToRecord } from '../../run/record-run.js';
import { command } from '../command.js';
import type { Invocation } from '../invocation.js';
import { planAsMarkdown } from '../plan/markdown.js';
import { planAsText } from '../plan/text.js';
import { printable } from '../terminal.js';
import { readBuild } from './record.js';

export const planCommand = command({
  usage: 'plan [reports...]',
  summary: 'Show what a build of the working tree would do to recorded figures, and write nothing',
  details: `
    It lists each period that would get a new version, approved periods first. It covers all reports unless you name
    some. Give the --target whose figures are recorded. It reads today's data, needs only a login that can read, and
    runs no hooks or tests.

    It shows 30 lines of each period, and --json has up to 1,000 rows. It exits with 1 if a report cannot be planned,
    as when one of its models is broken.`,
  example: 'annals plan --markdown --fail-on-restated',
  flags: [
    new Option('-s, --select <reports...>', 'the same as naming the reports'),
    new Option('--markdown', 'print a comment for a pull request'),
    new Option('--fail-on-restated', 'exit with 1 if an approved period would move materially'),
    new Option('--manifest <file>', "take the SQL from dbt's manifest.json, as dbt compile writes it"),
    new Option('-f, --full-refresh', 'plan a build that rebuilds incremental models and materialized views'),
  ],
  options: z.object({
    select: z.array(z.string()).default([]),
    markdown: z.boolean().default(false),
    failOnRestated: z.boolean().default(false),
    manifest: z.string().min(1).optional(),
    fullRefresh: z.boolean().default(false),
  }),
  async run(invocation, reports, { select, markdown, failOnRestated, fullRefresh, manifest }) {
    if (markdown && invocation.options.json) throw new UsageError('bad_usage', 'Give --markdown or --json, not both.');
    const { project, logic } =
      manifest === undefined
        ? { project: await invocation.workingTree() }
        : await fromDbt(invocation, manifest, fullRefresh);
    const planned = await plan(project, await invocation.database(), {
      logic,
      reports: [...reports, ...select],
      fullRefresh,
      at: await invocation.at(),
      log: (message) => invocation.terminal.err(`${printable(message)}\n`),
    });
    return {
      json: planned,
      text: markdown ? planAsMarkdown(planned) : planAsText(planned, invocation.paint),
      failed: planned.reports.some(({ error }) => error) || (failOnRestated && planned.material > 0),
    };
  },
});

async function fromDbt(
  invocation: Invocation,
  file: string,
  fullRefresh: boolean,
): Promise<{ project: Project; logic?: Logic }> {
  const reports = reportsToRecord(await invocation.workingTree({ isOutline: true }), {});
  const build = await readBuild(invocation, file);
  if (fullRefresh && !build.isFullRefresh) {
    throw new UsageError(
      'bad_usage',
      'With --manifest, dbt decides what is rebuilt. Run dbt compile --full-refresh first.',
    );
  }
  return { project: await projectOfBuild(reports, build, await invocation.database()), logic: dbtLogic(build) };
}
