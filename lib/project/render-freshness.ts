import { raw, sql } from '../database/sql.js';
import { UsageError } from '../errors.js';
import { callMacro, str, type Value } from '../jinja/index.js';
import { MacroLibrary } from './context/macro-library.js';
import { nodeValue } from './context/node-members.js';
import { RelationValue } from './context/relation.js';
import { operationContext } from './context/run-contexts.js';
import type { Freshness, Macro, Manifest, SourceNode } from './manifest.js';
import { Moment } from './python/datetime.js';
import type { RenderedSql, RenderHost } from './rendering.js';

/** A query of one value: when the source was last loaded. */
export async function renderLoadedAt(
  manifest: Manifest,
  source: SourceNode,
  { field, query, criteria: { filter } }: Freshness,
  host: RenderHost,
): Promise<RenderedSql> {
  const location = { file: source.path };
  const relation = RelationValue.ofNode(host.database, source);
  const node = nodeValue(source, host.database);
  const members = { this: relation, model: node, source_node: node };
  const own = query && (await operationContext(manifest, source.package, host, members).render(query));
  if (!own && field === undefined) {
    const message = `${source.sourceName}.${source.name} has freshness, and no loaded_at_field or loaded_at_query. Give one to the table or its source.`;
    throw new UsageError('bad_config', message, { location });
  }

  const macroName = own ? 'collect_freshness_custom_sql' : 'collect_freshness';
  const macro = MacroLibrary.of(manifest).override(manifest.project, macroName);
  if (macro) {
    const args = own ? [relation, own.text] : [relation, field ?? null, filter];
    return { sql: await askMacro(manifest, host, macro, args), locate: () => location };
  }
  if (own) return { sql: own.text, locate: own.locate };
  const where = filter ? sql`where ${raw(filter)}` : raw('');
  return {
    sql: sql`select max(${raw(field ?? '')}\n) from ${raw(relation.str())} ${where}`.text,
    locate: () => location,
  };
}

/** The project's own macro sends the query. The first cell of its result is the time. */
async function askMacro(manifest: Manifest, host: RenderHost, macro: Macro, args: Value[]): Promise<string> {
  const collect = operationContext(manifest, macro.package, host, {}).callable(macro);
  const result = await callMacro(collect, args, new Map(), macro.template);
  const context = operationContext(manifest, manifest.project, host, { result });
  const { value } = await context.renderText(
    "{{ (result['table'] if result is mapping else result).rows[0][0] }}",
    macro.template,
  );
  if (value === null) return 'select null::timestamptz';
  const isTime = value instanceof Moment && value.typeName === 'datetime';
  const type = isTime ? (value.local ? 'timestamptz' : 'timestamp') : 'text';
  return sql`select ${str(value)}::${raw(type)}`.text;
}
