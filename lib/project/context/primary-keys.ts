import { type DataMap, isList, listOf, mapOf, textOf } from '../data.js';
import type { Manifest, ProjectNode } from '../manifest.js';

const testsByNode = new WeakMap<Manifest, Map<string | undefined, ProjectNode[]>>();

/** A model with the `primary_key` that dbt infers: a declared one, else the columns that its tests call unique. */
export function withPrimaryKey(manifest: Manifest, node: ProjectNode): ProjectNode {
  if (node.kind !== 'model') return node;
  let tests = testsByNode.get(manifest);
  if (!tests) {
    tests = new Map();
    for (const test of Object.values(manifest.nodes)) {
      if (test.kind === 'test') tests.set(test.attachedTo, [...(tests.get(test.attachedTo) ?? []), test]);
    }
    testsByNode.set(manifest, tests);
  }
  return { ...node, properties: { ...node.properties, primary_key: primaryKeyOf(node, tests.get(node.id) ?? []) } };
}

function primaryKeyOf({ properties }: ProjectNode, tests: readonly ProjectNode[]): string[] {
  const declaredIn = (part: DataMap | undefined): DataMap | undefined =>
    listOf(part?.constraints)
      .map(mapOf)
      .find(({ type }) => type === 'primary_key');
  const ofModel = declaredIn(properties);
  if (ofModel) return listOf(ofModel.columns).map(textOf);
  const column = Object.entries(mapOf(properties?.columns)).find(([, data]) => declaredIn(mapOf(data)));
  if (column) return [column[0]];

  const testedBy = (...names: string[]): string[] =>
    tests.flatMap((test) => {
      const { name = '', kwargs } = mapOf(test.properties?.test_metadata);
      const { column_name: one, combination_of_columns: several } = mapOf(kwargs);
      if (!names.includes(textOf(name))) return [];
      return typeof one === 'string' ? [one] : isList(several) ? several.map(textOf) : [];
    });
  const unique = [...new Set(testedBy('unique', 'unique_combination_of_columns'))];
  const complete = unique.filter((name) => testedBy('not_null').includes(name));
  return (complete.length > 0 ? complete : unique).sort();
}
