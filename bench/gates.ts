// What a contract on its source adds to a snapshot of 1M keys, of which 1% change. The contract has a primary key and
// five more rules. The times are those of the source's check and of the snapshot, as nodes of the built CLI.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { CASES, changeSource, configure, createSource, KEYS, ROUNDS, settle } from './items.js';
import { median, type Workbench, withWorkbench } from './workbench.js';

const CONTRACT = `
apiVersion: v3.1.0
kind: DataContract
id: items
version: 1.0.0
status: active
schema:
  - name: items
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - {name: name, logicalType: string, required: true}
      - {name: category, logicalType: string}
      - name: status
        quality: [{metric: invalidValues, arguments: {validValues: [new, used]}, mustBe: 0}]
      - {name: price, logicalType: number, logicalTypeOptions: {minimum: 0}}
      - {name: quantity, logicalType: integer}
      - {name: is_active, logicalType: boolean}
      - {name: since, logicalType: date}
      - {name: updated_at, logicalType: timestamp, required: true}
    quality: [{metric: rowCount, mustBeGreaterThan: 0}]`;

/** In ms, by the node's kind. Nothing is archived. */
function timeNodes({ root, url }: Workbench): Record<string, number> {
  const argv = ['dist/annals.js', 'snapshot', '--project', root, '--db', url, '--archive', 'none', '--json'];
  const { nodes }: { nodes: { kind: string; ms: number; opened: number }[] } = JSON.parse(
    execFileSync(process.execPath, argv, { encoding: 'utf8', stdio: 'pipe' }),
  );
  assert.equal(nodes.at(-1)?.opened, KEYS / 100);
  return Object.fromEntries(nodes.map(({ kind, ms }) => [kind, ms]));
}

await withWorkbench(async (bench) => {
  await createSource(bench, KEYS);
  let day = 0;
  const measure = async (): Promise<Record<string, number>[]> => {
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) {
      await changeSource(bench, KEYS, KEYS / 100, ++day);
      rounds.push(timeNodes(bench));
    }
    return rounds;
  };
  const of = (rounds: Record<string, number>[], kind: string): number =>
    median(rounds.map((times) => times[kind] ?? 0));

  const results: Record<string, object> = {};
  for (const name of ['timestamp', 'watermark'] as const) {
    configure(bench, CASES[name]);
    await settle(bench);
    const open = await measure();
    bench.write({ 'contracts/items.odcs.yaml': CONTRACT });
    const gated = await measure();
    rmSync(`${bench.root}/contracts`, { recursive: true });
    results[name] = { ungated: of(open, 'snapshot'), gate: of(gated, 'contract'), gated: of(gated, 'snapshot') };
  }
  console.log(`${KEYS} keys. Node times in ms, medians of ${ROUNDS}.`);
  console.table(results);
});
