import { type HostFunction, parse, render, type Value } from '../../jinja/index.js';
import { pureFunctions, sqlFilters } from '../context/functions.js';
import { own } from '../data.js';
import { pythonModules } from '../python/modules.js';
import type { Members } from '../python/objects.js';

/** Whether a template's call of this name is one that {@link evaluate} can make too. */
export function isPureFunction(name: string): boolean {
  return /^(modules\.|re\.|range$)/.test(name) || (Object.hasOwn(pureFunctions, name) && !name.startsWith('try_'));
}

/** The value of a Jinja expression that sees `members` and the functions that depend only on their arguments. */
export async function evaluate(
  expression: string,
  members: Members,
  filters: ReadonlyMap<string, HostFunction> = sqlFilters,
): Promise<Value> {
  const modules = pythonModules(0n);
  const known: Members = { ...pureFunctions, modules, re: modules.attribute('re') ?? null, ...members };
  const template = parse(`{{ ${expression} }}`, { file: 'env_var' });
  return (await render(template, { lookup: (name) => own(known, name), filters })).value;
}
