/** What hooks write, as far as their text tells. `engine/indirect-writes.ts` goes on from there in the catalogue. */
import type { Relation } from '../database/sql.js';
import type { Manifest, MaterializedNode, ProjectNode } from './manifest.js';

const TARGET = String.raw`(?:\{\{.*?\}\}|"[\w-]+"|[\w."])+`;
const VERB = String.raw`insert\s+into|update|delete\s+from|merge\s+into|copy|truncate(?:\s+table)?|refresh\s+materialized\s+view(?:\s+concurrently)?`;
const WRITE = new RegExp(String.raw`\b(?:${VERB})\s+(?:only\s+)?(${TARGET}(?:\s*,\s*${TARGET})*)`, 'gis');
/** As in `'delete from ' ~ table`, or in a text for `format`. */
const APPENDS_NAME = new RegExp(String.raw`\b(?:${VERB})\s+(?:only\s+)?[\w.]*(?:['"]\s*[~+]|\{\w*\}|%s)`, 'i');
/** A comment with a quote in it may be the end of a string, unless it has its line to itself. */
const COMMENT = /\{#.*?#\}|^[ \t]*--[^\n{]*$|--[^\n'"{]*$/gms;
const NAMES_NODE = /\{\{\s*(this|(ref|source)\(['"\w\s,]*['"]\s*\))\s*\}\}$/;
const DISPATCH = /\bdispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)/g;

/** A template, and the macros that it names or dispatches to, and those that they name. */
export function withMacros({ macros }: Manifest, template: string): string {
  const texts = new Set([template]);
  for (const text of texts) {
    const called = new Set(text.match(/\w+(?=\s*\()/g));
    for (const [, name] of text.matchAll(DISPATCH)) called.add(`default__${name}`).add(`postgres__${name}`);
    for (const macro of macros) if (called.has(macro.name)) texts.add(macro.template.text);
  }
  return [...texts].join('\n');
}

export function hooksText(manifest: Manifest, { preHooks, postHooks }: MaterializedNode): string {
  return [...preHooks, ...postHooks].map(({ template }) => withMacros(manifest, template.text)).join('\n');
}

/**
 * The names that SQL or a template writes to, in lower case, as `schema.name` where it spells out the schema. Where Jinja
 * computes one, all its words.
 */
export function writtenNames(text: string): string[] {
  const code = text.replace(COMMENT, ' ').toLowerCase();
  const targets = [...code.matchAll(WRITE)].flatMap(([, list = '']) => list.match(new RegExp(TARGET, 'gs')) ?? []);
  const wordsOf = (part: string): string[] => part.match(/\w+/g) ?? [];
  const isComputed = (target: string): boolean => target.endsWith('}}') && !NAMES_NODE.test(target);
  const spelt = targets.flatMap((target) =>
    target.includes('{{') ? (wordsOf(target).at(-1) ?? []) : target.replaceAll('"', '').split('.').slice(-2).join('.'),
  );
  return APPENDS_NAME.test(code) || targets.some(isComputed) ? [...spelt, ...wordsOf(code)] : spelt;
}

/** As `writtenNames` gives it. */
export function fullName({ schema, name }: Relation): string {
  return `${schema}.${name}`.toLowerCase();
}

/** The nodes that `writtenNames` of a text of the node `from` stand for. */
export function nodesNamed(manifest: Manifest, from: string, names: readonly string[]): ProjectNode[] {
  if (names.length === 0) return [];
  return Object.values(manifest.nodes).filter(({ id, name, relation }) =>
    [name, relation.name, fullName(relation), ...(id === from ? ['this'] : [])].some((one) =>
      names.includes(one.toLowerCase()),
    ),
  );
}

export function writtenByHooks(manifest: Manifest, node: MaterializedNode): ProjectNode[] {
  return nodesNamed(manifest, node.id, writtenNames(hooksText(manifest, node)));
}
