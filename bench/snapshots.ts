// A snapshot of 1M keys and 9 columns, of which the check strategy compares 7. The source has a primary key, and each
// key has 4 closed versions, scattered through the table. It is compared with dbt if DBT is set, and otherwise with a
// bare scan of the source.
//
// The two take turns on the same source, each with its own copy of the history, and must end with the same rows. The
// histories are vacuumed before a case's runs, the source before each run, and each run starts after a checkpoint.
//
// Node time is compared with node time, so the copy to the archive is left out. annals' time includes the run's cut, in
// which a first load copies the rows twice. It keeps its connection between runs, as it does between the nodes of a
// project. Writing 10,000 changes dirties 20,000 to 30,000 pages, more than PostgreSQL's default shared_buffers hold.
import assert from 'node:assert/strict';
import { DBT, runDbt } from './dbt.js';
import {
  addCompanion,
  addHistory,
  CAPTURE,
  CASES,
  COLUMNS,
  changeSource,
  configure,
  createSource,
  KEYS,
  ROUNDS,
  reloadSource,
  settle,
  TABLE,
} from './items.js';
import { median, ratio, timed, type Workbench, withWorkbench } from './workbench.js';

const OTHER = DBT ? 'dbt' : 'scan';

function timeOther(bench: Workbench): Promise<number> {
  if (!DBT) return timed(() => bench.sql('select count(items) from app.items'));
  return runDbt(bench, 'snapshot', '--select', 'items_snapshot').then(({ node }) => node);
}

async function compare(bench: Workbench, beforeEach: () => Promise<unknown>): Promise<Record<string, number>> {
  const times = { annals: [] as number[], other: [] as number[] };
  for (let round = 0; round < ROUNDS; round++) {
    await beforeEach();
    for (const name of round % 2 ? (['other', 'annals'] as const) : (['annals', 'other'] as const)) {
      // Neither should have to write out the pages that the other left dirty.
      await bench.sql('checkpoint');
      times[name].push(await (name === 'annals' ? bench.timeNode({ command: 'snapshot' }) : timeOther(bench)));
    }
  }
  const [annals, other] = [median(times.annals), median(times.other)];
  return { annals, [OTHER]: other, [`${OTHER} / annals`]: ratio(other, annals) };
}

async function expectSameRows(bench: Workbench, rows: number): Promise<void> {
  const summary = (table: string) =>
    bench.sql(`select count(*), sum(hashtextextended(row(${COLUMNS})::text, 0)) from ${table}`);
  const ours = await summary(TABLE);
  assert.equal(ours[0]?.[0], String(rows));
  if (DBT) assert.deepEqual(await summary('dbt.items_snapshot'), ours, 'dbt ends with other rows');
}

await withWorkbench(async (bench) => {
  const results: Record<string, Record<string, number>> = {};
  await createSource(bench, KEYS);
  configure(bench, CASES.timestamp);
  addCompanion(bench);
  results['first load'] = await compare(bench, async () => {
    await bench.sql('drop schema if exists annals, analytics, dbt cascade');
  });
  await expectSameRows(bench, KEYS);

  await addHistory(bench, 4);
  if (DBT) {
    await bench.sql(
      `drop table dbt.items_snapshot; create table dbt.items_snapshot as select ${COLUMNS} from ${TABLE}`,
    );
  }

  let day = 0;
  let versions = 5 * KEYS;
  const measure = async (name: string, config: object, share: number, isReloaded = false): Promise<void> => {
    configure(bench, config);
    await settle(bench);
    results[name] = await compare(bench, async () => {
      if (share > 0) await changeSource(bench, KEYS, KEYS * share, ++day);
      if (isReloaded) await reloadSource(bench);
      versions += KEYS * share;
    });
  };
  for (const strategy of ['timestamp', 'check'] as const) {
    await measure(`${strategy}, 1%`, CASES[strategy], 0.01);
    await measure(`${strategy}, 0.1%`, CASES[strategy], 0.001);
    await measure(`${strategy}, 0.1%, captured`, { ...CASES[strategy], ...CAPTURE }, 0.001);
    await measure(`${strategy}, nothing`, CASES[strategy], 0);
    await measure(`${strategy}, loaded anew, 1%`, CASES[strategy], 0.01, true);
  }
  await measure('timestamp, watermark, 1%', CASES.watermark, 0.01);
  await measure('timestamp, deletes tracked, 1%', { ...CASES.timestamp, hard_deletes: 'invalidate' }, 0.01);
  await bench.sql('alter table app.items drop constraint items_pkey');
  await measure('timestamp, no key on the source, 1%', CASES.timestamp, 0.01);
  await expectSameRows(bench, versions);
  console.log(`${KEYS} keys, 4 closed versions each. Node times in ms, medians of ${ROUNDS}.`);
  console.table(results);
});
