import { AnnalsError, type Location, UsageError } from '../errors.js';
import { type Env, isSecretName } from '../files/text/secrets.js';
import { bindArguments, type HostFunction, parse, render, str, TemplateFault, type Value } from '../jinja/index.js';
import { pureFunctions, sqlFilters } from './context/functions.js';
import { hasJinja } from './context/settings-members.js';
import { own, toData } from './data.js';
import { valueWithTimes } from './python/yaml-times.js';

export interface SettingContext {
  readonly env: Env;
  /** Those of the command line. */
  readonly vars?: Readonly<Record<string, unknown>> | undefined;
}

/**
 * Renders one value of `profiles.yml` or `packages.yml`, the files that may read secrets. The result is text whatever
 * its filters: the reader converts it. Values of other types are returned as they are.
 */
export async function renderSetting(value: unknown, location: Location, context: SettingContext): Promise<unknown> {
  if (Array.isArray(value)) return Promise.all(value.map((item) => renderSetting(item, location, context)));
  if (typeof value !== 'string' || !hasJinja(value)) return value;
  let secret: string | undefined;
  const functions: Record<string, HostFunction> = {
    env_var: lookUp('env_var', 'Set it in the environment', (name) => {
      const found = own(context.env, name);
      if (found !== undefined && isSecretName(name)) secret = name;
      return found;
    }),
    var: lookUp('var', 'Pass it with --vars', (name) => {
      const found = own(context.vars, name);
      return found === undefined ? undefined : valueWithTimes(toData(found, 'plain'));
    }),
  };
  try {
    const lookup = (name: string): Value | undefined => own(functions, name) ?? own(pureFunctions, name);
    return (await render(parse(value, location), { lookup, filters: sqlFilters })).text;
  } catch (error) {
    if (!(error instanceof AnnalsError) || secret === undefined || error.code === 'missing_variable') throw error;
    // The message may quote the secret, even in a form that masking would not know.
    throw new UsageError(error.code, `This value cannot be rendered. The cause is not shown, as it reads ${secret}.`, {
      location,
    });
  }
}

function lookUp(functionName: string, fix: string, find: (name: string) => Value | undefined): HostFunction {
  return (args, kwargs) => {
    const [name = null, fallback] = bindArguments(functionName, ['var', 'default?'], args, kwargs);
    const found = find(str(name));
    if (found !== undefined) return found;
    if (fallback !== undefined) return fallback;
    throw new TemplateFault(`${str(name)} is not set. ${fix}, or give ${functionName} a default.`, 'missing_variable');
  };
}
