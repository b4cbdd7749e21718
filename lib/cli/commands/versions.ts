import { resolve } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { writeEvidence } from '../../reports/evidence/evidence.js';
import { periodName } from '../../reports/read/periods.js';
import { searchFlags, searchOptions, showSearch } from '../cause-search.js';
import { command, type Output, PERIOD_AND_VERSION_HELP, QUOTES_ADVICE } from '../command.js';
import type { Invocation } from '../invocation.js';
import { csvFlags, csvOptions } from '../rows-output.js';
import { printable } from '../terminal.js';
import { importOldVersions } from '../versions/import.js';
import { showVersions } from '../versions/list.js';

const options = csvOptions.safeExtend({
  import: z.string().optional(),
  time: z.string().optional(),
  evidence: z.string().min(1).optional(),
  ...searchOptions,
});

export const versionsCommand = command({
  usage: 'versions [report] [period...]',
  summary: 'List the versions and approvals of every report, or of one',
  details: `
    Each version has its time, its cause and its status. With a period, it also lists every decision on that period.
    --json adds the digests.

    ${PERIOD_AND_VERSION_HELP}

    --evidence writes a folder that an auditor can check without annals. It takes any number of periods, or a range
    such as 2026-01..2026-03, and covers all periods if you name none.

    --import makes versions of the copies that an append-only model has collected. Do it before the report's first
    run, since afterwards only earlier copies are taken. Imported versions cannot be replayed.`,
  example: 'annals versions income "January 2022"',
  flags: [
    new Option('--evidence <dir>', 'write the versions, their SQL, causes and approvals to a new or empty folder'),
    ...searchFlags(),
    new Option('--import <table>', 'take over the history in an append-only model, or in schema.table'),
    new Option('--time <column>', 'with --import: the column that tells its runs apart'),
    ...csvFlags(),
  ],
  options,
  run(invocation, args, given) {
    if (args.length > 2 && given.evidence === undefined)
      throw new UsageError('bad_usage', `Only --evidence takes several periods. ${QUOTES_ADVICE}`);
    if ((given.import ?? given.time ?? given.evidence) === undefined) return showVersions(invocation, args, given);
    const [report, period] = args;
    if (report === undefined || given.csv || given.out) {
      throw new UsageError(
        'bad_usage',
        '--evidence and --import need the name of a report, and take no --csv or --out.',
      );
    }
    if (given.evidence !== undefined && (given.import ?? given.time) === undefined) {
      return writeEvidenceFolder(invocation, report, args.slice(1), given.evidence, given);
    }
    if (given.import === undefined || given.time === undefined || (period ?? given.evidence) !== undefined) {
      throw new UsageError('bad_usage', 'To import, write: annals versions REPORT --import TABLE --time COLUMN');
    }
    return importOldVersions(invocation, report, given.import, given.time);
  },
});

async function writeEvidenceFolder(
  invocation: Invocation,
  report: string,
  periods: readonly string[],
  written: string,
  { maxReruns, maxSeconds }: z.infer<typeof options>,
): Promise<Output> {
  const { terminal } = invocation;
  const folder = resolve(terminal.cwd, written);
  const session = await invocation.existingSession();
  const search = { ...showSearch(invocation.status), maxReruns, maxSeconds };
  const evidence = await writeEvidence(session, { report, periods, folder, search, signal: terminal.interrupted() });
  const subject =
    'periods' in evidence
      ? `${counted(evidence.periods.length, 'period')} of ${report}`
      : `${counted(evidence.versions.length, 'version')} of ${report} for ${periodName(evidence.period, session.project.manifest.timezone)}`;
  return {
    json: { folder, ...evidence },
    text: printable(`Wrote ${subject} to ${folder}. Its README.md says how to check them.`),
  };
}
