import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sources, type TestProject, testProject } from '../../support/project.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 20260101);
const DAYS = 4;
const KEYS = 12;

/** Snapshots of the same rows, each set up so that it is compared in another way. */
const WAYS = {
  sorted: { source: 'loose', says: 'count(*) over (partition by' },
  joined: { source: 'keyed', says: '1::bigint as annals_copies' },
  unindexed: { source: 'keyed', key: 'concat(id)', says: 'read the whole source' },
  // Its first run is a comparison with an empty table, where the others are loaded.
  never_loaded: { source: 'loose', annals: { on_duplicate_key: 'skip' }, says: 'read the whole source' },
  recent: { source: 'keyed', annals: { watermark: '1000d' }, says: 'looking up each recent row' },
};

/** A key's row on one day, or null. Times repeat and go backwards. */
const row = fc.option(fc.record({ note: fc.constantFrom('a', 'b', null, 'c'), hour: fc.integer({ min: 0, max: 5 }) }), {
  freq: 4,
});
const day = fc.array(row, { minLength: KEYS, maxLength: KEYS });

const CASES = ['timestamp', 'check'].flatMap((strategy) =>
  ['ignore', 'invalidate', 'new_record'].map((hard_deletes) => ({ strategy, hard_deletes })),
);

it.each(CASES)('every way of comparing gives the same table: $strategy, $hard_deletes', async (config) => {
  const byTime = config.strategy === 'timestamp';
  // A watermark leaves deletions to its full read, on purpose.
  const ways = Object.entries(WAYS).filter(
    ([name]) => name !== 'recent' || (byTime && config.hard_deletes === 'ignore'),
  );
  const snapshots = ways.map(([name, { source, key = 'id', annals = {} }]) => ({
    name,
    relation: `source('app', '${source}')`,
    config: {
      ...config,
      unique_key: key,
      ...(byTime ? { updated_at: 'at' } : { check_cols: ['note'] }),
      meta: { annals },
    },
  }));
  const project = await testProject({
    files: { ...sources('loose', 'keyed'), 'snapshots/all.yml': JSON.stringify({ snapshots }) },
  });
  await project.sql(`
    create table app.loose (id int, note text, at timestamp);
    create table app.keyed (id int primary key, note text, at timestamp)`);

  const days = fc.sample(day, { seed: SEED + CASES.indexOf(config), numRuns: DAYS });
  for (const [number, rows] of days.entries()) {
    await fill(project, rows);
    const at = `2025-01-02T0${number}:00`;
    if (number === 1) {
      const { stdout } = await project.cli('snapshot', '--dry-run', '--at', at);
      for (const [name, { says }] of ways) {
        expect(stdout.split('-- snapshot ').find((plan) => plan.startsWith(`${name}\n`))).toContain(says);
      }
    }
    await project.annals('snapshot', '--at', at);

    const [expected, ...others] = await Promise.all(
      ways.map(([name]) => project.sql(`select stored::text from analytics.${name} as stored order by 1`)),
    );
    expect(expected.length).toBeGreaterThan(0);
    for (const [index, table] of others.entries())
      expect(table, `${ways[index + 1][0]}, day ${number}`).toEqual(expected);
  }
});

async function fill(project: TestProject, rows) {
  const given = rows.flatMap((one, id) => (one ? { id, note: one.note, at: `2025-01-01 0${one.hour}:00` } : []));
  await project.sql(`
    truncate app.loose, app.keyed;
    insert into app.loose select * from json_populate_recordset(null::app.loose, '${JSON.stringify(given)}');
    insert into app.keyed select * from app.loose`);
}
