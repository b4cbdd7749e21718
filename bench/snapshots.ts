// The standard case, against dbt if DBT is set and else against a bare scan of the source.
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

const PEERS = DBT ? ['dbt'] : [];

async function race(
  bench: Workbench,
  peers: readonly string[],
  beforeEach: (round: number) => Promise<void>,
): Promise<Record<string, number>> {
  const contenders = new Map<string, () => Promise<number>>([
    ['annals', () => bench.timeNode({ command: 'snapshot' })],
  ]);
  for (const peer of peers)
    contenders.set(peer, async () => (await runDbt(bench, peer, 'snapshot', '--select', 'items_snapshot')).node);
  if (!DBT) contenders.set('scan', () => timed(() => bench.sql('select count(items) from app.items')));
  const times = new Map([...contenders.keys()].map((name) => [name, [] as number[]]));
  for (let round = 0; round < ROUNDS; round++) {
    await beforeEach(round);
    const order = round % 2 ? [...contenders].reverse() : [...contenders];
    for (const [name, run] of order) {
      // None is to write out the pages that another left dirty.
      await bench.sql('checkpoint');
      times.get(name)?.push(await run());
    }
  }
  const [annals = 0, ...others] = [...times.values()].map(median);
  const compared = [...times.keys()].slice(1).flatMap((name, at) => [
    [name, others[at]],
    [`${name} / annals`, ratio(others[at] ?? 0, annals)],
  ]);
  return { annals, ...Object.fromEntries(compared) };
}

async function expectSameRows(bench: Workbench, peers: readonly string[], rows: number): Promise<void> {
  const summary = (table: string) =>
    bench.sql(`select count(*), sum(hashtextextended(row(${COLUMNS})::text, 0)) from ${table}`);
  const ours = await summary(TABLE);
  assert.equal(ours[0]?.[0], String(rows));
  for (const peer of peers)
    assert.deepEqual(await summary(`${peer}.items_snapshot`), ours, `${peer} ends with other rows`);
}

await withWorkbench(async (bench) => {
  const results: Record<string, Record<string, number>> = {};
  await createSource(bench, KEYS);
  configure(bench, CASES.timestamp);
  addCompanion(bench);
  results['first load'] = await race(bench, PEERS, async () => {
    await bench.sql('drop schema if exists annals, analytics, dbt cascade');
  });
  await expectSameRows(bench, PEERS, KEYS);

  await addHistory(bench, 4);
  for (const peer of PEERS) {
    await bench.sql(
      `drop schema if exists ${peer} cascade; create schema ${peer}; create table ${peer}.items_snapshot as select ${COLUMNS} from ${TABLE}`,
    );
  }

  let day = 0;
  let versions = 5 * KEYS;
  const measure = async (name: string, config: object, share: number, isReloaded = false): Promise<void> => {
    configure(bench, config);
    await settle(bench);
    results[name] = await race(bench, PEERS, async () => {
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
  await expectSameRows(bench, PEERS, versions);
  console.log(`${KEYS} keys, 4 closed versions each. Node times in ms, medians of ${ROUNDS}.`);
  console.table(results);
});
