import type { Manifest, MaterializedNode, ProjectNode } from './manifest.js';

const WRITE =
  /\b(?:insert\s+into|update|delete\s+from|merge\s+into|truncate(?:\s+table)?)\s+(?:only\s+)?(\{\{.*?\}\}|[\w."]+)/gis;

/** A template, and the macros that it names, and those that they name. */
export function withMacros({ macros }: Manifest, template: string): string {
  const texts = new Set([template]);
  for (const text of texts) {
    const called = new Set(text.match(/\w+(?=\s*\()/g));
    for (const macro of macros) if (called.has(macro.name)) texts.add(macro.template.text);
  }
  return [...texts].join('\n');
}

/** The nodes whose rows a node's hooks write, as far as their text tells. */
export function writtenByHooks(manifest: Manifest, node: MaterializedNode): ProjectNode[] {
  const hooks = [...node.preHooks, ...node.postHooks].map(({ template }) => withMacros(manifest, template.text));
  const names = Array.from(hooks.join('\n').matchAll(WRITE), ([, target = '']) =>
    target.match(/\w+/g)?.at(-1)?.toLowerCase(),
  );
  if (names.length === 0) return [];
  return Object.values(manifest.nodes).filter(({ id, name, relation }) =>
    [name, relation.name, ...(id === node.id ? ['this'] : [])].some((one) => names.includes(one.toLowerCase())),
  );
}
