import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../errors.js';
import { didYouMean } from '../files/text/suggest.js';
import { callMacro, str } from '../jinja/index.js';
import { DBT, MacroLibrary } from './context/macro-library.js';
import { isEphemeral, modelValue } from './context/node-members.js';
import { resultsValue } from './context/results.js';
import { operationContext } from './context/run-contexts.js';
import { own, toData } from './data.js';
import { isTest } from './is-test.js';
import type { Hook, Manifest } from './manifest.js';
import type { Members } from './python/objects.js';
import { valueWithTimes } from './python/yaml-times.js';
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
    ({ node, status }) =>
      !isTest(node) && node.kind !== 'source' && !isEphemeral(node) && !/^(?:skip|error|fail)/.test(status),
  );
  const schemas = [...new Set(built.map(({ node }) => node.relation.schema))];
  const context = operationContext(manifest, hook.package ?? manifest.project, host, {
    results: resultsValue(manifest, outcomes, host.database),
    ...hookMembers(manifest, hook, host),
    schemas,
    database_schemas: schemas.map((schema) => [host.database, schema]),
  });
  const { text, locate } = await context.render(hook.template);
  return { sql: text, locate };
}

/** dbt makes a node of each hook. */
function hookMembers(manifest: Manifest, { template }: Hook, host: RenderHost): Members {
  const node = manifest.shownNodes?.find((shown) => isDeepStrictEqual(shown.template, template));
  return node ? { model: modelValue(node, host.database), this: null } : {};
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
  const kwargs = new Map(Object.entries(args).map(([name, value]) => [name, valueWithTimes(toData(value, 'plain'))]));
  return str((await callMacro(context.callable(macro), [], kwargs, macro.template)) ?? '');
}
