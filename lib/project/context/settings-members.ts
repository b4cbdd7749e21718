import { SECRET_PREFIX } from '../../files/text/secrets.js';
import { didYouMean } from '../../files/text/suggest.js';
import { type Call, Dict, str, TemplateFault, type Value } from '../../jinja/index.js';
import type { DataMap } from '../data.js';
import { own, toValue } from '../data.js';
import type { Target } from '../manifest.js';
import { type Argument, define, Module } from '../python/objects.js';

export type ReadEnv = (name: string) => string | undefined;

export function envVarFunction(read: ReadEnv): Value {
  return define('env_var', ['var', 'default?'], ([given, fallback]) => {
    const name = str(given ?? '');
    if (name.startsWith(SECRET_PREFIX)) {
      throw new TemplateFault(
        `${name} is a secret, and here it would be stored with the SQL. Use it only in profiles.yml and packages.yml.`,
        'secret_env_var',
      );
    }
    const value = read(name) ?? fallback;
    if (value !== undefined) return value;
    throw new TemplateFault(
      `The environment variable ${name} is not set. Set it, or give a default: env_var('${name}', 'default').`,
      'missing_env_var',
    );
  });
}

interface VarOptions {
  /** Whether a var that has no value is an error. If not, it is None. */
  readonly required: boolean;
  /** A var's text is itself a template. */
  readonly expand?: (text: string, call: Call) => Promise<string>;
  readonly onRead?: (name: string) => void;
}

export function varFunction(vars: DataMap, { required, expand, onRead }: VarOptions): Value {
  const nameOf = (name: Argument): string => {
    onRead?.(str(name ?? ''));
    return str(name ?? '');
  };
  return new Module(
    'var',
    { has_var: ([name]) => Object.hasOwn(vars, nameOf(name)) },
    define('var', ['var_name', 'default?'], ([given, fallback], call) => {
      const name = nameOf(given);
      const data = own(vars, name);
      if (data !== undefined)
        return expand && typeof data === 'string' && hasJinja(data) ? expand(data, call) : toValue(data);
      if (fallback !== undefined || !required) return fallback ?? null;
      const hint = didYouMean(name, Object.keys(vars)) || ' Set it under vars in dbt_project.yml, or pass --vars.';
      throw new TemplateFault(`The var ${name} has no value.${hint}`, 'missing_var');
    }),
  );
}

export function hasJinja(text: string): boolean {
  return /\{[{%#]/.test(text);
}

export function targetValue(target: Target, database: string): Value {
  return new Dict([
    ['name', target.name],
    ['target_name', target.name],
    ['profile_name', target.profile ?? null],
    ['type', 'postgres'],
    ['database', database],
    ['dbname', database],
    ['schema', target.schema],
    ['threads', BigInt(target.threads)],
    ['user', target.user ?? null],
    ['host', target.host ?? null],
    ['port', BigInt(target.port ?? 5432)],
  ]);
}
