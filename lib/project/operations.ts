import { UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import { callMacro, Dict, str, type Value } from '../jinja/index.js';
import { DBT, MacroLibrary } from './context/macro-library.js';
import { isEphemeral, nodeValue } from './context/node-members.js';
import { operationContext } from './context/run-contexts.js';
import { own, toData, toValue } from './data.js';
import type { Hook, Manifest } from './manifest.js';
import { Module } from './python/objects.js';
import type { NodeOutcome, RenderedSql, RenderHost } from './rendering.js';

/** Renders an `on-run-start` hook, or with the nodes' outcomes an `on-run-end` one. */
export async function renderRunHook(
  manifest: Manifest,
  hook: Hook,
  host: RenderHost,
  outcomes: readonly NodeOutcome[] = [],
): Promise<RenderedSql> {
  const ended = outcomes.flatMap((outcome) => {
    const node = own(manifest.nodes, outcome.id);
    return node ? [{ ...outcome, node }] : [];
  });
  const built = ended.filter(
    ({ node, status }) => node.kind !== 'test' && !isEphemeral(node) && !/^(?:skip|error|fail)/.test(status),
  );
  const schemas = [...new Set(built.map(({ node }) => node.relation.schema))];
  const results = ended.map(({ node, status, message, ms, rows = 0, failures }) => {
    const fields = {
      status,
      message: message ?? null,
      execution_time: ms / 1000,
      adapter_response: new Dict(status === 'success' ? [['rows_affected', BigInt(rows)]] : []),
      failures: failures === undefined ? null : /^-?\d+$/.test(failures) ? BigInt(failures) : failures,
      timing: [],
      thread_id: 'MainThread',
    };
    return new Module('RunResult', {
      ...fields,
      get node(): Value {
        return nodeValue(node, host.database);
      },
      to_dict: () => new Dict(Object.entries({ ...fields, node: nodeValue(node, host.database) })),
    });
  });
  const context = operationContext(manifest, hook.package ?? manifest.project, host, {
    results,
    schemas,
    database_schemas: schemas.map((schema) => [host.database, schema]),
  });
  const { text, locate } = await context.render(hook.template);
  return { sql: text, locate };
}

/** Calls a macro by its name or by `package.name`, and gives what it printed or returned. */
export async function runOperation(
  manifest: Manifest,
  macroName: string,
  args: Readonly<Record<string, unknown>>,
  host: RenderHost,
): Promise<string> {
  const library = MacroLibrary.of(manifest);
  const macro = library.anywhere(manifest.project, macroName);
  if (!macro) {
    const hint = didYouMean(macroName.replace(/.*\./, ''), library.names()) || ' Define it in a file under macros/.';
    throw new UsageError('unknown_macro', `There is no macro named ${macroName}.${hint}`);
  }
  const context = operationContext(manifest, macro.package === DBT ? manifest.project : macro.package, host, {});
  const kwargs = new Map(Object.entries(args).map(([name, value]) => [name, toValue(toData(value, 'plain'))]));
  return str((await callMacro(context.callable(macro), [], kwargs, macro.template)) ?? '');
}
