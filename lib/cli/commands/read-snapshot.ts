import { Option } from 'commander';
import { z } from 'zod';
import { isDataException } from '../../database/database.js';
import { UsageError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import {
  differences,
  type Rows,
  rowsAsOf,
  type SnapshotState,
  snapshotState,
  versionsOfKeys,
} from '../../snapshots/past/read.js';
import { type CommandSpec, command } from '../command.js';
import type { Invocation } from '../invocation.js';
import { pagesOutput } from '../pages-output.js';
import { csvFlags, csvOptions } from '../rows-output.js';

type Reader = (
  session: Session,
  state: SnapshotState,
  args: readonly string[],
  invocation: Invocation,
) => Rows | Promise<Rows>;

const SNAPSHOT_HELP = `
  SNAPSHOT may also be a tracked input, such as app.orders. While dbt builds a snapshot, annals has only the tracked
  copy of its table, whose rows are dbt's versions, dated by the runs of annals record.

  Times are in ISO 8601, and in the project's time zone unless they name one. A date means the start of that day.
  --json prints {columns, rows}.`;

function readingCommand(
  help: Pick<CommandSpec, 'usage' | 'summary' | 'details' | 'example'>,
  read: Reader,
): CommandSpec {
  return command({
    ...help,
    details: `${help.details}\n\n${SNAPSHOT_HELP.trim()}`,
    flags: [new Option('--known-at <time>', 'as annals knew it then, before later corrections'), ...csvFlags()],
    options: csvOptions.safeExtend({ knownAt: z.string().optional() }),
    async run(invocation, [name = '', ...args], { knownAt, ...csv }) {
      const knownAtTime = knownAt === undefined ? undefined : await invocation.moment(knownAt, '--known-at');
      const session = await invocation.existingSession();
      const state = await snapshotState(session, name, knownAtTime);
      if (state.unknownUntil !== undefined)
        invocation.warn(`Nothing was known of ${name} then: annals learnt its first rows at ${state.unknownUntil}.`);
      return pagesOutput(invocation, await read(session, state, args, invocation), csv);
    },
  });
}

/** PostgreSQL reads `now` by its own clock, which is the one that dates versions. */
async function momentOf(invocation: Invocation, text: string, what: string): Promise<string> {
  return text === 'now' ? ((await invocation.at()) ?? text) : invocation.moment(text, what);
}

async function* versionsOf(session: Session, state: SnapshotState, values: readonly string[]): Rows {
  try {
    yield* versionsOfKeys(session, state, values);
  } catch (error) {
    if (!isDataException(error)) throw error;
    const key = state.table.shape.key.join(', ');
    throw new UsageError('bad_key', `That is no key of ${state.name}: ${error.message}. Give a value of ${key}.`);
  }
}

export const snapshotReadingCommands: readonly CommandSpec[] = [
  readingCommand(
    {
      usage: 'history <snapshot> <key...>',
      summary: 'Show every version of a key',
      details: 'Give a value for each part of the key, with null for NULL. Several keys may follow each other.',
      example: 'annals history orders_snapshot 7',
    },
    versionsOf,
  ),
  readingCommand(
    {
      usage: 'as-of <snapshot> <time>',
      summary: 'Show the rows that were valid at a time',
      details: 'TIME may also be now. In the hour that occurs twice when clocks go back, give its offset.',
      example: 'annals as-of orders_snapshot 2026-01-31 --known-at 2026-02-03',
    },
    async (session, state, [time = ''], invocation) =>
      rowsAsOf(session, state, await momentOf(invocation, time, 'TIME')),
  ),
  readingCommand(
    {
      usage: 'diff <snapshot> <from> <to>',
      summary: 'Show what changed between two times, by key and column',
      details: 'Each row says whether a key was added, changed or removed. FROM and TO may also be now.',
      example: 'annals diff orders_snapshot 2026-01-01 now --csv',
    },
    async (session, state, [from = '', to = ''], invocation) =>
      differences(session, state, await momentOf(invocation, from, 'FROM'), await momentOf(invocation, to, 'TO')),
  ),
];
