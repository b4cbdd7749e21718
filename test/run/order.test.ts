import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Manifest } from '../../lib/project/manifest.js';
import { scheduleNodes } from '../../lib/run/order.js';

const manifestOf = (nodes: { id: string; kind: string; dependsOn: string[] }[]) =>
  ({
    target: { schema: 'analytics' },
    nodes: Object.fromEntries(nodes.map((node) => [node.id, node])),
  }) as unknown as Manifest;

function above(id: string, parentsOf: (id: string) => readonly string[]) {
  const found = new Set(parentsOf(id));
  for (const parent of found) for (const next of parentsOf(parent)) found.add(next);
  return found;
}

it('makes a node wait for what runs above it and for the tests of that, and for nothing else', () => {
  const node = fc.record({ isTest: fc.boolean(), picks: fc.array(fc.nat(), { maxLength: 3 }), runs: fc.boolean() });
  const property = fc.property(fc.array(node, { maxLength: 25, size: 'max' }), (drawn) => {
    const models: string[] = [];
    const nodes = drawn.map(({ isTest, picks, runs }, index) => {
      const dependsOn = [...new Set(picks.flatMap((pick) => models[pick % models.length] ?? []))];
      if (!isTest) models.push(`n${index}`);
      return { id: `n${index}`, kind: isTest ? 'test' : 'model', dependsOn, runs };
    });
    const manifest = manifestOf(nodes.toReversed());
    const running = nodes.filter(({ runs }) => runs);
    const schedule = scheduleNodes(manifest, new Set(running.map(({ id }) => id)), 'build');

    const plainly = new Map(
      running.map(({ id, kind }) => {
        const ancestors = above(id, (child) => manifest.nodes[child].dependsOn);
        const holdsBack = (other) =>
          other.kind === 'test'
            ? kind !== 'test' && other.dependsOn.length > 0 && other.dependsOn.every((read) => ancestors.has(read))
            : ancestors.has(other.id);
        return [id, running.filter(holdsBack).map((other) => other.id)];
      }),
    );
    const waits = new Map(schedule.map(({ node, after }) => [node.id, after]));
    const order = [...waits.keys()];
    expect(order.toSorted()).toEqual([...plainly.keys()].sort());
    for (const [place, id] of order.entries()) {
      const awaited = above(id, (child) => waits.get(child));
      expect(awaited).toEqual(above(id, (child) => plainly.get(child)));
      expect(order.slice(0, place)).toEqual(expect.arrayContaining([...awaited]));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it('gives each link of a long chain only its parent and the test of that to wait for', () => {
  const nodes = Array.from({ length: 20_000 }, (_, index) => [
    { id: `m${index}`, kind: 'model', dependsOn: index > 0 ? [`m${index - 1}`] : [] },
    { id: `t${index}`, kind: 'test', dependsOn: [`m${index}`] },
  ]).flat();
  const schedule = scheduleNodes(manifestOf(nodes.toReversed()), new Set(nodes.map(({ id }) => id)), 'build');
  expect(schedule.slice(-2).map(({ after }) => after)).toEqual([['m19998', 't19998'], ['m19999']]);
});
