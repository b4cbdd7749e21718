import { resolve } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { FRESHNESS_COMMAND } from '../../project/freshness.js';
import { raiseWarnings } from '../../project/warnings.js';
import { type CommandSpec, command } from '../command.js';
import { positiveInteger, selectionFlags, selectionOf, selectionOptions, threadsFlag } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { sourcesDocument } from '../sources-file.js';
import { removeTargetFile, targetFile, wantsTargetFiles, writeTargetFile } from '../target-files.js';
import { performRun } from './run.js';

/** The second is dbt's older name. */
const ACTIONS = ['freshness', 'snapshot-freshness'];

export const sourceCommand: CommandSpec = command({
  usage: 'source <freshness>',
  summary: 'Check how recently the sources were loaded',
  details: `
    It checks each source that has a freshness, as dbt does, and exits with 1 if one is past its error_after. A source
    that is only past warn_after gives a warning, and one without rows is stale.`,
  example: 'annals source freshness --select source:app',
  flags: [
    ...selectionFlags(),
    threadsFlag(),
    new Option('-o, --output <file>', 'where the results go (default: target/sources.json)'),
  ],
  options: selectionOptions.extend({ threads: positiveInteger.optional(), output: z.string().optional() }),
  async run(invocation, [action = ''], { output, threads, ...selection }) {
    if (!ACTIONS.includes(action)) throw new UsageError('bad_usage', 'Write: annals source freshness');
    if (output !== undefined) {
      const message = 'Write --target-path for --output.';
      const { manifest } = await invocation.project();
      raiseWarnings(manifest, [{ name: 'CustomOutputPathInSourceFreshnessDeprecation', message }]);
    }
    const path = await outputPath(invocation, output);
    if (path) await removeTargetFile(path);
    const ended = await performRun(invocation, { ...selectionOf(selection), threads, command: FRESHNESS_COMMAND });
    if (path) await writeTargetFile(invocation, path, () => sourcesDocument(invocation, ended.json.run));
    return ended;
  },
});

async function outputPath(invocation: Invocation, output: string | undefined): Promise<string | undefined> {
  if (output !== undefined) return resolve(invocation.terminal.cwd, output);
  return wantsTargetFiles(invocation) ? targetFile(invocation, 'sources.json') : undefined;
}
