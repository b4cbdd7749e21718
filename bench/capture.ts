// What capture costs the source's writers, and how a captured run's time follows the number of keys.
//
// One pgbench client commits single updates of 100,000 keys, in turns with the trigger and without. It does so with
// fsync off and with durable commits, where the aim is 0.75 of its rate. A run is then timed after 1,000 updates and 20
// deletions, among 100,000 keys and among 1M, where the aim is at most 1.2 times as long.
import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findPostgres, startPostgres } from '../test/support/servers.js';
import {
  addCompanion,
  addHistory,
  CAPTURE,
  CASES,
  changeSource,
  configure,
  createSource,
  KEYS,
  settle,
} from './items.js';
import { median, medianOf, ratio, timed, type Workbench, withWorkbench } from './workbench.js';

const ROUNDS = 7;
const SECONDS = 2;
const CHANGES = Math.ceil(KEYS / 1000);

function withCapturedSource<T>(keys: number, work: (bench: Workbench) => Promise<T>, serverUrl?: string): Promise<T> {
  return withWorkbench(async (bench) => {
    await createSource(bench, keys);
    configure(bench, { ...CASES.timestamp, hard_deletes: 'invalidate', ...CAPTURE });
    addCompanion(bench);
    await bench.timeNode({ command: 'snapshot' });
    return work(bench);
  }, serverUrl);
}

function runTime(keys: number): Promise<number> {
  return withCapturedSource(keys, async (bench) => {
    await addHistory(bench, 4);
    await settle(bench);
    let day = 0;
    return medianOf(ROUNDS, async () => {
      await changeSource(bench, keys, CHANGES, ++day);
      await bench.sql(`delete from app.items where id between ${day * 20} and ${day * 20 + 19}`);
      return bench.timeNode({ command: 'snapshot' });
    });
  });
}

/** Transactions a second, of one client that commits each update. */
function writeRate({ url, root }: Workbench, protocol: string): number {
  const options = ['--no-vacuum', `--time=${SECONDS}`, `--protocol=${protocol}`, `--file=${join(root, 'write.sql')}`];
  const output = execFileSync(join(findPostgres() ?? '', 'pgbench'), [...options, url], { encoding: 'utf8' });
  return Math.round(Number(/tps = ([\d.]+)/.exec(output)?.[1]));
}

async function writerCosts(bench: Workbench): Promise<Record<string, Record<string, number>>> {
  const change = 'update app.items set quantity = quantity + 1, updated_at = now()';
  bench.write({ 'write.sql': `\\set id random(1, ${KEYS / 10})\n${change} where id = :id;\n` });
  const cases: Record<string, () => number | Promise<number>> = {
    'single rows, per second': () => writeRate(bench, 'extended'),
    'single rows, prepared, per second': () => writeRate(bench, 'prepared'),
    'a tenth of the rows at once, ms': () => timed(() => bench.sql(`${change} where id % 10 = 0`)),
  };
  const costs: Record<string, Record<string, number>> = {};
  for (const [name, measure] of Object.entries(cases)) {
    const figures = { disable: [] as number[], enable: [] as number[] };
    for (let round = 0; round < ROUNDS; round++) {
      for (const state of ['disable', 'enable'] as const) {
        await bench.sql(`alter table app.items ${state} trigger user`);
        await bench.database.executeAlone('vacuum app.items');
        figures[state].push(await measure());
      }
    }
    const [without, captured] = [median(figures.disable), median(figures.enable)];
    costs[name] = { without, captured, ratio: ratio(captured, without) };
  }
  return costs;
}

console.log(`Writers of ${KEYS / 10} keys, medians of ${ROUNDS}.`);
console.table(await withCapturedSource(KEYS / 10, writerCosts));

const durable = await startPostgres(findPostgres() ?? '', undefined, tmpdir(), true);
console.log('The same where each commit waits for the disk, as it does by default.');
console.table(await withCapturedSource(KEYS / 10, writerCosts, durable.url).finally(durable.stop));

const [few, many] = [await runTime(KEYS / 10), await runTime(KEYS)];
console.log(`A run after ${CHANGES} updates and 20 deletions, in ms, medians of ${ROUNDS}.`);
console.table({ [`${KEYS / 10} keys`]: few, [`${KEYS} keys`]: many, ratio: ratio(many, few) });
