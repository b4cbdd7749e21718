import { SECRET_PREFIX } from '../../files/text/secrets.js';
import { didYouMean } from '../../files/text/suggest.js';
import {
  bindArguments,
  type Call,
  Dict,
  HostObject,
  type Kwargs,
  str,
  TemplateFault,
  type Value,
} from '../../jinja/index.js';
import type { DataMap } from '../data.js';
import { own, toValue } from '../data.js';
import type { Target } from '../manifest.js';
import { type Argument, define, Module } from '../python/objects.js';
import { valueWithTimes } from '../python/yaml-times.js';
import type { Secrets } from '../secrets/secrets.js';

export type ReadEnv = (name: string) => string | undefined;

/** `env_var`. For a secret it gives a marker, and `secrets` has the value. */
export class EnvVarFunction extends HostObject {
  readonly typeName = 'function';

  constructor(
    private readonly read: ReadEnv,
    readonly secrets: Secrets,
  ) {
    super();
  }

  override call(args: readonly Value[], kwargs: Kwargs): Value {
    const [given, fallback] = bindArguments('env_var', ['var', 'default?'], args, kwargs);
    const name = str(given ?? '');
    if (name.startsWith(SECRET_PREFIX)) {
      throw new TemplateFault(
        `${name} is a secret that, as in dbt, only profiles.yml and packages.yml may read. For SQL, use a name such as MY_SECRET.`,
        'secret_env_var',
      );
    }
    const value = (this.secrets.isSecret(name) ? this.secrets.read(name) : this.read(name)) ?? fallback;
    if (value !== undefined) return value;
    throw new TemplateFault(
      `The environment variable ${name} is not set. Set it, or give a default: env_var('${name}', 'default').`,
      'missing_env_var',
    );
  }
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
        return expand && typeof data === 'string' && hasJinja(data) ? expand(data, call) : valueWithTimes(data);
      if (fallback !== undefined || !required) return fallback ?? null;
      const hint = didYouMean(name, Object.keys(vars)) || ' Set it under vars in dbt_project.yml, or pass --vars.';
      throw new TemplateFault(`The var ${name} has no value.${hint}`, 'missing_var');
    }),
  );
}

export function hasJinja(text: string): boolean {
  return /\{[{%#]/.test(text);
}

const CONNECTION_DEFAULTS: DataMap = {
  connect_timeout: 10,
  role: null,
  search_path: null,
  keepalives_idle: 0,
  sslmode: null,
  sslcert: null,
  sslkey: null,
  sslrootcert: null,
  application_name: 'annals',
  autocommit: false,
  retries: 1,
};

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
    ...Object.entries({ ...CONNECTION_DEFAULTS, ...target.options }).map(
      ([key, data]) => [key, toValue(data)] as const,
    ),
  ]);
}
