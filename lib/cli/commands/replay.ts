import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { periodName } from '../../reports/read/periods.js';
import { notReproduced } from '../../reports/replay/obstacles.js';
import { replay } from '../../reports/replay/replay.js';
import { command, PERIOD_AND_VERSION_HELP } from '../command.js';
import { formatTable } from '../table.js';
import { printable } from '../terminal.js';

const ROWS_SHOWN = 200;
const USAGE =
  'Write annals replay REPORT PERIOD VERSION, or give --logic-of and --data-of in place of VERSION. ' +
  'A version is a number, a time, a label, latest or approved.';

export const replayCommand = command({
  usage: 'replay <report> [period] [version]',
  summary: "Run a version again, or its logic on another version's data",
  details: `
    It runs the stored SQL and seeds on the stored data, needs no model file and no source, and writes nothing. Give a
    VERSION, or both --logic-of and --data-of. It shows ${ROWS_SHOWN} rows, and --json has them all.

    It exits with 1 if a version's own logic and data do not give its rows.

    ${PERIOD_AND_VERSION_HELP}`,
  example: 'annals replay income "January 2022" latest --data-of 1',
  flags: [
    new Option('--logic-of <version>', 'the version whose SQL and seeds to run (default: VERSION)'),
    new Option('--data-of <version>', 'the version whose data to read (default: VERSION)'),
  ],
  options: z.object({ logicOf: z.string().optional(), dataOf: z.string().optional() }),
  async run(invocation, [report = '', ...words], flags) {
    // The last word is a version, unless the flags name both. A whole-table report has no period before it.
    const hasBoth = flags.logicOf !== undefined && flags.dataOf !== undefined;
    const [period, version] = hasBoth || words.length > 1 ? words : [undefined, words[0]];
    const [logic, data] = [flags.logicOf ?? version, flags.dataOf ?? version];
    if (logic === undefined || data === undefined || (hasBoth && version !== undefined)) {
      throw new UsageError('bad_usage', USAGE);
    }
    const request = { report, period, logicOf: logic, dataOf: data };
    const session = await invocation.existingSession();
    const result = await replay(session, request).catch((error: unknown) => {
      const lacksWord =
        period === undefined && !hasBoth && error instanceof UsageError && error.code === 'unknown_period';
      throw lacksWord ? new UsageError(error.code, `An argument is missing. ${USAGE}`) : error;
    });
    const { logicOf, dataOf, reproduces, columns, rows } = result;
    const { paint } = invocation;
    const failed = logicOf === dataOf && reproduces === null;
    const match = result.hasFloatNoise
      ? ', but for the last digits of floats'
      : `: digest ${result.digest.slice(0, 12)}`;
    const verdict = failed
      ? paint('red', `Not reproduced. ${notReproduced(report, logicOf).message}`)
      : reproduces === null
        ? 'No recorded version has these rows.'
        : paint('green', `This reproduces version ${reproduces}${match}.`);
    const title = `${report}, ${periodName(result.period, session.project.manifest.timezone)}: the logic of version ${logicOf} on the data of version ${dataOf}`;
    const shown = rows.slice(0, ROWS_SHOWN).map((row) => columns.map((name) => row[name] ?? null));
    const more = rows.length > ROWS_SHOWN ? `\n… and ${rows.length - ROWS_SHOWN} more rows; --json has them all.` : '';
    const text = [paint('bold', printable(title)), formatTable(columns, shown, paint) + more, verdict];
    return { json: result, text: text.join('\n\n'), failed };
  },
});
