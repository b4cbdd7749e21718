// How a run's time follows the number of keys, and the closed history. It starts from 100,000 keys with 4 closed
// versions each, and then has ten times as many of either.
import { addHistory, CASES, changeSource, configure, createSource, KEYS, settle } from './items.js';
import { medianOf, ratio, withWorkbench } from './workbench.js';

/** The runs are short, and vary much, so there are more of them. */
const ROUNDS = 7;

type Times = Record<string, number>;

/** One key in a hundred changes, but under the watermark always as many as in the smallest table. */
async function measure(keys: number, versions: number): Promise<Times> {
  const times: Times = {};
  await withWorkbench(async (bench) => {
    await createSource(bench, keys);
    configure(bench, CASES.timestamp);
    await bench.timeNode({ command: 'snapshot' });
    await addHistory(bench, versions);
    let day = 0;
    for (const [name, config] of Object.entries(CASES)) {
      configure(bench, config);
      await settle(bench);
      times[name] = await medianOf(ROUNDS, async () => {
        await changeSource(bench, keys, (name === 'watermark' ? KEYS / 10 : keys) / 100, ++day);
        return bench.timeNode({ command: 'snapshot' });
      });
    }
  });
  return { ...times, 'peak MB': Math.round(process.resourceUsage().maxRSS / 1024) };
}

const base = await measure(KEYS / 10, 4);
const against = (times: Times): Times =>
  Object.fromEntries(Object.entries(times).map(([name, time]) => [name, ratio(time, base[name] ?? 0)]));
console.log(`Node times in ms, medians of ${ROUNDS}, and the ratios to them.`);
console.table({
  [`${KEYS / 10} keys, 4 closed versions each`]: base,
  'ten times the closed history': against(await measure(KEYS / 10, 40)),
  'ten times the keys': against(await measure(KEYS, 4)),
});
