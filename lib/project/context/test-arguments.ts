import { didYouMean } from '../../files/text/suggest.js';
import { type Call, Dict, type HostFunction, TemplateFault, type Value } from '../../jinja/index.js';
import { type Data, type DataMap, isDataMap, isList, own, toValue } from '../data.js';
import { DBT, definitionOf } from './macro-library.js';
import { hasJinja } from './settings-members.js';
import type { TemplateContext } from './template-context.js';

/** A generic test's template calls this with the test's name. */
export const GENERIC_TEST = '_annals_generic_test';

/** Calls a generic test's macro with its arguments rendered. */
export function genericTestFunction(args: DataMap, from: string, context: () => TemplateContext): HostFunction {
  return async ([name], _, call) => {
    const { library } = context();
    const macro = library.anywhere(from, `${name}`.replace(/[^.]*$/, 'test_$&'));
    if (!macro) {
      const [bare = '', packageName] = `${name}`.split('.').reverse();
      const tests = library.names().flatMap((known) => (known.startsWith('test_') ? known.slice(5) : []));
      const hint =
        packageName !== undefined && !library.hasPackage(packageName)
          ? ` Add ${packageName} to packages.yml and run annals deps.`
          : didYouMean(bare, tests) || ' Define it in a {% test %} block.';
      throw new TemplateFault(`There is no test named ${name}.${hint}`, 'unknown_test');
    }
    const needed = macro.package === DBT ? definitionOf(macro).parameters : [];
    const lacking = needed.find((parameter) => !parameter.fallback && (own(args, parameter.name) ?? null) === null);
    if (lacking) throw new TemplateFault(`The test ${name} needs ${lacking.name}. Add it under arguments.`);
    const kwargs = new Map<string, Value>();
    for (const [key, data] of Object.entries(args)) {
      kwargs.set(key, key === 'column_name' ? toValue(data) : await renderArgument(data, context(), call));
    }
    return call.invoke(context().callable(macro), [], kwargs);
  };
}

async function renderArgument(data: Data, context: TemplateContext, call: Call): Promise<Value> {
  if (typeof data === 'string') {
    const text = /^\s*(?:env_var|ref|var|source|doc)\s*\(.+\)\s*$/s.test(data) ? `{{ ${data} }}` : data;
    return hasJinja(text) ? (await context.renderText(text, call.location, call)).value : text;
  }
  if (!isList(data) && !isDataMap(data)) return toValue(data);
  const entries: [string, Value][] = [];
  for (const [key, item] of Object.entries(data)) entries.push([key, await renderArgument(item, context, call)]);
  return isList(data) ? entries.map(([, value]) => value) : new Dict(entries);
}
