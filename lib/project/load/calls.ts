import { DBT, MacroLibrary } from '../context/macro-library.js';
import type { Data, DataMap } from '../data.js';
import type { Reference } from '../references.js';
import type { Loader } from './loader.js';

/** Macros in dbt, and functions here. */
const DBT_FUNCTIONS = ['is_incremental', 'should_full_refresh', 'should_store_failures', 'run_query', 'statement'];

export function versionData(label: string | undefined): Data {
  return label !== undefined && /^\d{1,9}$/.test(label) ? Number(label) : (label ?? null);
}

/** A node's `refs` and `sources`, as `graph` shows them. */
export function callsData(references: readonly Reference[]): DataMap {
  const refs = references
    .filter(({ source }) => source === undefined)
    .map(({ name, package: packageName = null, version }) => ({
      name,
      package: packageName,
      version: versionData(version),
    }));
  const sources = references.flatMap(({ source, name }) => (source === undefined ? [] : [[source, name]]));
  return { ...(refs.length > 0 && { refs }), ...(sources.length > 0 && { sources }) };
}

/** The ids of the macros that the Jinja of some templates calls by name. */
export function macrosCalled(loader: Loader, from: string, texts: readonly string[]): string[] {
  const library = MacroLibrary.of(loader.project);
  const tags = texts.flatMap((text) => text.match(/\{#.*?#\}|\{\{.*?\}\}|\{%.*?%\}/gs) ?? []);
  const jinja = tags.filter((tag) => !tag.startsWith('{#')).join('\n');
  const ids = [...jinja.matchAll(/(?<![\w.])(?<!\|\s*)(?:(\w+)\.)?(\w+)\s*\(/g)].flatMap(([, of, name = '']) => {
    const macro = of === undefined ? library.visible(from, name) : library.inPackage(of, name);
    if (macro) return `macro.${macro.package}.${macro.name}`;
    return DBT_FUNCTIONS.includes(name) ? `macro.${DBT}.${name}` : [];
  });
  return [...new Set(ids)];
}
