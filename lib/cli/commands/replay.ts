import { Option } from 'commander';
import { z } from 'zod';
import { periodName } from '../../reports/read/periods.js';
import { notReproduced } from '../../reports/replay/obstacles.js';
import { replay } from '../../reports/replay/replay.js';
import { command } from '../command.js';
import { formatTable } from '../table.js';
import { printable } from '../terminal.js';

const ROWS_SHOWN = 200;

const version = z.string({ error: 'name a version by its number, time or label' });

export const replayCommand = command({
  usage: 'replay <report> [period]',
  summary: 'Run the logic of one version on the data of another; writes nothing',
  example: 'annals replay income "January 2022" --logic-of 3 --data-of 1',
  flags: [
    new Option('--logic-of <version>', 'the version whose SQL and seeds to run'),
    new Option('--data-of <version>', 'the version whose snapshots to read'),
  ],
  options: z.object({ logicOf: version, dataOf: version }),
  async run(invocation, [report = '', period], versions) {
    const result = await replay(await invocation.existingSession(), { report, period, ...versions });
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
    const title = `${report}, ${periodName(result.period)}: the logic of version ${logicOf} on the data of version ${dataOf}`;
    const shown = rows.slice(0, ROWS_SHOWN).map((row) => columns.map((name) => row[name] ?? null));
    const more = rows.length > ROWS_SHOWN ? `\n… and ${rows.length - ROWS_SHOWN} more rows; --json has them all.` : '';
    const text = [paint('bold', printable(title)), formatTable(columns, shown, paint) + more, verdict];
    return { json: result, text: text.join('\n\n'), failed };
  },
});
