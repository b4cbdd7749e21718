/** What hooks write, as far as their text tells. `engine/indirect-writes.ts` goes on from there in the catalogue. */
import type { Manifest, MaterializedNode, ProjectNode } from './manifest.js';

const TARGET = String.raw`(?:\{\{.*?\}\}|[\w."])+`;
const VERB = String.raw`insert\s+into|update|delete\s+from|merge\s+into|copy|truncate(?:\s+table)?|refresh\s+materialized\s+view(?:\s+concurrently)?`;
const WRITE = new RegExp(String.raw`\b(?:${VERB})\s+(?:only\s+)?(${TARGET}(?:\s*,\s*${TARGET})*)`, 'gis');
const NAMES_NODE = /\{\{\s*(this|(ref|source)\(['"\w\s,]*['"]\s*\))\s*\}\}$/;

/** A template, and the macros that it names, and those that they name. */
export function withMacros({ macros }: Manifest, template: string): string {
  const texts = new Set([template]);
  for (const text of texts) {
    const called = new Set(text.match(/\w+(?=\s*\()/g));
    for (const macro of macros) if (called.has(macro.name)) texts.add(macro.template.text);
  }
  return [...texts].join('\n');
}

export function hooksText(manifest: Manifest, { preHooks, postHooks }: MaterializedNode): string {
  return [...preHooks, ...postHooks].map(({ template }) => withMacros(manifest, template.text)).join('\n');
}

/** The last word of each name that SQL or a template writes to, in lower case. Where Jinja computes one, all its words. */
export function writtenNames(text: string): string[] {
  const targets = [...text.matchAll(WRITE)].flatMap(([, list = '']) => list.match(new RegExp(TARGET, 'gs')) ?? []);
  const wordsOf = (part: string): string[] => part.toLowerCase().match(/\w+/g) ?? [];
  if (targets.some((target) => target.endsWith('}}') && !NAMES_NODE.test(target))) return wordsOf(text);
  return targets.flatMap((target) => wordsOf(target).at(-1) ?? []);
}

/** The nodes that `writtenNames` of a text of the node `from` stand for. */
export function nodesNamed(manifest: Manifest, from: string, names: readonly string[]): ProjectNode[] {
  if (names.length === 0) return [];
  return Object.values(manifest.nodes).filter(({ id, name, relation }) =>
    [name, relation.name, ...(id === from ? ['this'] : [])].some((one) => names.includes(one.toLowerCase())),
  );
}

export function writtenByHooks(manifest: Manifest, node: MaterializedNode): ProjectNode[] {
  return nodesNamed(manifest, node.id, writtenNames(hooksText(manifest, node)));
}
