/** The top-level keys of a SodaCL document, and the tables that they are for. */
import { UsageError } from '../../errors.js';
import { wildcardPattern } from '../wildcards.js';
import { isMapping, listOf, type Mapping, mappingOf, parseDocument } from './document.js';

export const CHECKS_FOR = /^checks(?: for\s+(.+?)(?:\s*\[(.+)\])?)?$/;
export const FILTER = /^filter\s+(.+?)\s*\[(.+)\]$/;
export const CONFIGURATIONS_FOR = /^configurations for\s+(.+)$/;
export const FOR_EACH = /^for each (?:dataset|table)\s+(\S+)$/;

const TABLE_PLACEHOLDER = /^\$?\{(object|table|model)\}$/;

/** SodaCL, as text or already as YAML. @throws UsageError, also for a repeated key, which would hide checks */
export function parseSoda(content: unknown): unknown {
  if (typeof content !== 'string') return content;
  const { value, repeatedKeys } = parseDocument(content, 'implementation');
  const [repeated] = repeatedKeys;
  if (repeated) throw new UsageError('invalid_contract', `In the Soda checks, ${repeated.problem} Merge the two.`);
  return value;
}

/** Nothing for a section that is for any table. */
export function tableOfSection(key: string): string | undefined {
  const [, table] = CHECKS_FOR.exec(key) ?? FILTER.exec(key) ?? CONFIGURATIONS_FOR.exec(key) ?? [];
  return table === undefined || TABLE_PLACEHOLDER.test(table) ? undefined : unquoted(table);
}

/** Soda leaves names unquoted, so their case plays no part. A schema counts only where both have one. */
export function namesTable(written: string, names: readonly string[]): boolean {
  const partsOf = (name: string): string[] => name.toLowerCase().split('.').map(unquoted).reverse();
  const [table, schema] = partsOf(written);
  return names.map(partsOf).some(([own, ownSchema = schema]) => own === table && (schema ?? ownSchema) === ownSchema);
}

/**
 * Writes each `for each dataset` as `checks for` its tables. Wildcards are matched with `known`, which has the names of
 * each table. A section with a wildcard that matches none stays, and is refused when the checks are read.
 */
export function expandForEach(document: Mapping, known: readonly (readonly string[])[]): Mapping {
  const sections = new Map(Object.entries(document));
  for (const [key, section] of Object.entries(document)) {
    const [, variable] = FOR_EACH.exec(key) ?? [];
    if (variable === undefined) continue;
    const { datasets, tables = datasets, checks, ...unknown } = mappingOf(section);
    const lines = listOf(tables).map(String);
    const excluded = lines.flatMap((line) => /^exclude\s+(.+)$/.exec(line)?.[1] ?? []);
    const matching = (pattern: string): string[] =>
      /[*%]/.test(pattern)
        ? known.flatMap((names) =>
            names.some((name) => wildcardPattern(pattern, 'i').test(name)) ? (names[0] ?? []) : [],
          )
        : [pattern];
    const included = lines
      .filter((line) => !/^exclude\s/.test(line))
      .map((line) => matching(line.replace(/^include\s+/, '')));
    const isUsable = Array.isArray(checks) && Object.keys(unknown).length === 0 && included.length > 0;
    if (!isUsable || included.some((found) => found.length === 0)) continue;
    sections.delete(key);
    for (const table of new Set(included.flat())) {
      if (excluded.some((pattern) => wildcardPattern(pattern, 'i').test(table))) continue;
      const earlier = sections.get(`checks for ${table}`) ?? [];
      sections.set(`checks for ${table}`, [earlier, withVariables(checks, { [variable]: table })].flat());
    }
  }
  return Object.fromEntries(sections);
}

/** Puts values in the place of `${name}`, in keys too. Other names stay. */
export function withVariables(content: unknown, variables: Mapping): unknown {
  const fill = (text: string): string =>
    text.replace(/\$\{\s*(\w+)\s*\}/g, (found, name: string) =>
      Object.hasOwn(variables, name) ? String(variables[name]) : found,
    );
  if (typeof content === 'string') return fill(content);
  if (Array.isArray(content)) return content.map((item) => withVariables(item, variables));
  if (!isMapping(content)) return content;
  return Object.fromEntries(
    Object.entries(content).map(([key, value]) => [fill(key), withVariables(value, variables)]),
  );
}

export function unquoted(name: string): string {
  return name.trim().replace(/^(["`])(.*)\1$/, '$2');
}
