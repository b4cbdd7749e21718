import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { snapshotOf, type TestProject, testProject } from '../../support/project.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 20260101);
const STORIES = Number(process.env.ANNALS_TEST_STORIES ?? 7);
const DAYS = [1, 2, 3, 4, 5, 6];
const KEYS = Array.from({ length: 40 }, (_, index) => index + 1);

const CHECK = { strategy: 'check', check_cols: 'all' };
const TIMESTAMP = { strategy: 'timestamp', updated_at: 'updated_at' };
/** Those that do not keep all that an observation saw may refuse. With `columnComes`, only some days have the column x. */
const CONFIGS = [
  { ...CHECK, hard_deletes: 'invalidate' },
  { ...CHECK, hard_deletes: 'new_record', dbt_valid_to_current: "'9999-12-31'" },
  { ...TIMESTAMP, hard_deletes: 'invalidate' },
  { ...TIMESTAMP, hard_deletes: 'new_record' },
  { ...TIMESTAMP, mayRefuse: true },
  { ...CHECK, check_cols: ['v'], hard_deletes: 'invalidate', mayRefuse: true },
  { ...CHECK, hard_deletes: 'invalidate', columnComes: true },
];

const stories = fc.record({
  /** By key, its value on each day, or null while it is not in the source. */
  values: fc.array(fc.array(fc.constantFrom('a', 'a', 'b', 'c', null), { minLength: 6, maxLength: 6 }), {
    minLength: KEYS.length,
    maxLength: KEYS.length,
  }),
  quietDay: fc.constantFrom(...DAYS),
  order: fc.shuffledSubarray(DAYS, { minLength: DAYS.length }),
  /** After each observation, maybe the undo of one so far. */
  undos: fc.array(fc.option(fc.nat(), { freq: 2 }), { minLength: 6, maxLength: 6 }),
  restoreAfter: fc.constantFrom(2, 3, 4),
  daysWithColumn: fc.tuple(fc.constantFrom(1, 2, 3, 4), fc.constantFrom(4, 5, 6)),
});

/** A row keeps its updated_at for as long as it keeps its value, also through an absence. */
function rowsOn(day: number, { values, quietDay }, keys: number[], hasTimes: boolean) {
  return keys.flatMap((key) => {
    const own = DAYS.map((one) => values[key - 1][one === quietDay && one > 1 ? one - 2 : one - 1]).slice(0, day);
    const value = own.at(-1);
    const since = own.findIndex((one, at) => one === value && own.slice(at).every((next) => (next ?? value) === value));
    const updatedAt = hasTimes ? `2026-01-1${since} 12:00:00` : '2026-01-01 00:00:00';
    return value === null ? [] : [[key, value, key % 4 === 2 && !hasTimes ? day % 2 : 0, updatedAt]];
  });
}

const dateOf = (day: number) => `2026-01-1${day}`;

async function tableOf(project: TestProject) {
  const rows = await project.sql(`
    select jsonb_strip_nulls(to_jsonb(stored)) - 'annals_opened_by' - 'annals_closed_by' from analytics.items_snapshot as stored
    order by id, dbt_valid_from, dbt_valid_to`);
  return rows.flat();
}

it.each(fc.sample(stories, { seed: SEED, numRuns: STORIES }).map((story, number) => ({ story, number })))(
  'random story $number gives the table of date order, whatever the order of its observations and undos',
  async ({ story, number }) => {
    const { mayRefuse, columnComes, ...config } = CONFIGS[number % CONFIGS.length] as Record<string, unknown>;
    // One key in doubt refuses the whole change.
    const keys = mayRefuse ? KEYS.slice(0, 3) : KEYS;
    const rows = (day: number) => rowsOn(day, story, keys, config.strategy === 'timestamp');
    const [first, last] = story.daysWithColumn;
    const extracts = DAYS.map((day) => {
      const hasColumn = columnComes && day >= first && day <= last;
      const lines = [
        ['id,v,w,updated_at', 'x'],
        ...rows(day).map((row) => [row, row[0] % 2 ? 'p' : ['', 'p', 'q'][(day + first) % 3]]),
      ];
      return [
        `${dateOf(day)}.csv`,
        lines
          .map(
            (line) => `${hasColumn ? line : line[0]}
`,
          )
          .join(''),
      ];
    });
    const files = { ...snapshotOf('items', { unique_key: 'id', ...config }), ...Object.fromEntries(extracts) };
    const open = async () => {
      const opened = await testProject({ files, driver: number === 2 ? 'data-api' : undefined });
      await opened.sql('create table app.items (id integer primary key, v text, w integer, updated_at timestamp)');
      return opened;
    };

    let project = await open();
    const archive = ['--archive', join(project.root, '.annals', 'archive')];
    const runs = new Map<number, string>();
    const known = new Map<string, unknown>();
    const told: string[] = [JSON.stringify(config)];
    const reading = (...flags: string[]) => project.annals('history', 'items_snapshot', ...KEYS.map(String), ...flags);
    /** The command's result, or nothing if it refused and changed nothing. */
    const change = async (...argv: string[]) => {
      const before = runs.size > 0 && (await tableOf(project));
      const { status, stdout, stderr } = await project.cli(...argv, ...archive, '--json');
      told.push(`${argv.join(' ')}: ${status}`);
      if (status !== 0) {
        expect(mayRefuse === true && stdout.includes('would_guess'), `${stderr}\n${told.join('\n')}`).toBe(true);
        expect(await tableOf(project)).toEqual(before);
        return undefined;
      }
      const [[now]] = await project.sql('select annals.iso(clock_timestamp())');
      // A run's --at pins what counts as now, so only the other commands are known by the real time.
      if (argv[0] === 'snapshot') known.clear();
      known.set(now, await reading());
      return JSON.parse(stdout);
    };

    let latest = 0;
    for (const [turn, day] of story.order.entries()) {
      if (day > latest && day % 2 === 0 && !columnComes) {
        const values = rows(day).map((row) => `insert into app.items values (${row.map((cell) => `'${cell}'`)})`);
        await project.sql(['delete from app.items', ...values].join(';'));
        runs.set(day, (await change('snapshot', '--at', dateOf(day))).run);
      } else {
        const played = await change('backfill', 'items_snapshot', `${dateOf(day)}.csv`);
        if (played) runs.set(day, played.extracts[0].run);
      }
      latest = Math.max(latest, day);
      const pick = story.undos[turn];
      if (pick !== null && runs.size > 2) {
        const [undone, run] = [...runs][pick % runs.size];
        told.push(`day ${undone}`);
        if (await change('undo', '--run', run)) runs.delete(undone);
      }
      if (turn === story.restoreAfter) {
        await project.annals('verify');
        const original = await tableOf(project);
        project = await open();
        await project.annals('restore', ...archive);
        await project.annals('declare', 'moved', ...archive);
        expect(await tableOf(project)).toEqual(original);
      }
    }

    const inOrder = await open();
    await inOrder.annals('backfill', 'items_snapshot', ...[...runs.keys()].map((day) => `${dateOf(day)}.csv`));
    expect(await tableOf(project), told.join('\n')).toEqual(await tableOf(inOrder));
    for (const [time, then] of known) expect(await reading('--known-at', time), `known at ${time}`).toEqual(then);
    await project.annals('verify', ...archive);
  },
);

it.each([TIMESTAMP, { strategy: 'check', check_cols: ['v'], updated_at: 'updated_at' }])(
  'gives one table whatever the order in which the rows of a log arrive, under %j',
  async (config) => {
    const row = fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.constantFrom(1, 2, 3, 4));
    const random = fc.sample(row, { seed: SEED, numRuns: KEYS.length * DAYS.length });
    const log = KEYS.flatMap((key) => DAYS.map((day) => [key, dateOf(day), ...random.pop()]));
    const files = snapshotOf('items', {
      unique_key: 'id',
      ...config,
      meta: { annals: { on_duplicate_key: 'history' } },
    });
    const tables = [];
    for (const runs of [[4], [1, 2, 3, 4]]) {
      const project = await testProject({ files });
      await project.sql(`
        create table app.log (id integer, updated_at timestamp, v text, arrival integer);
        insert into app.log values ${log.map((cells) => `(${cells.map((cell) => `'${cell}'`)})`)}`);
      for (const run of runs) {
        await project.sql(
          `create or replace view app.items as select id, v, updated_at from app.log where arrival <= ${run}`,
        );
        await project.annals('snapshot');
      }
      await project.annals('verify');
      tables.push(await tableOf(project));
    }
    expect(tables[1]).toEqual(tables[0]);
  },
);
