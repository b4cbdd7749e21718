import { Option } from 'commander';
import { z } from 'zod';
import type { Session } from '../../history/session.js';
import {
  differences,
  type Rows,
  rowsAsOf,
  type SnapshotState,
  snapshotState,
  versionsOfKeys,
} from '../../history/snapshots/reading.js';
import { type CommandSpec, command } from '../command.js';
import type { Invocation } from '../invocation.js';
import { csvFlag, csvOption, rowsOutput } from '../rows-output.js';

type Reader = (
  session: Session,
  state: SnapshotState,
  args: readonly string[],
  invocation: Invocation,
) => Promise<Rows>;

function readingCommand(usage: string, summary: string, example: string, read: Reader): CommandSpec {
  return command({
    usage,
    summary,
    example,
    flags: [new Option('--known-at <time>', 'as annals knew it then, before later corrections'), csvFlag()],
    options: csvOption.extend({ knownAt: z.string().optional() }),
    async run(invocation, [name = '', ...args], { csv, knownAt }) {
      const knownAtTime = knownAt === undefined ? undefined : await invocation.moment(knownAt, '--known-at');
      const session = await invocation.existingSession();
      const state = await snapshotState(session, name, knownAtTime);
      if (state.batch === 0)
        invocation.warn(`Nothing was known of ${name} then: its first batch is from ${state.shape.clock}.`);
      const { columns, rows } = await read(session, state, args, invocation);
      return rowsOutput(invocation, columns, rows, csv);
    },
  });
}

export const snapshotReadingCommands: readonly CommandSpec[] = [
  readingCommand(
    'history <snapshot> <key...>',
    'Show every version of a key',
    'annals history orders_snapshot 7',
    versionsOfKeys,
  ),
  readingCommand(
    'as-of <snapshot> <time>',
    'Show the rows that were valid at a time',
    'annals as-of orders_snapshot 2026-01-31 --known-at 2026-02-03',
    async (session, state, [time = ''], invocation) => rowsAsOf(session, state, await invocation.moment(time, 'TIME')),
  ),
  readingCommand(
    'diff <snapshot> <from> <to>',
    'Show what changed between two times, by key and column',
    'annals diff orders_snapshot 2026-01-01 2026-02-01 --csv',
    async (session, state, [from = '', to = ''], invocation) =>
      differences(session, state, await invocation.moment(from, 'FROM'), await invocation.moment(to, 'TO')),
  ),
];
