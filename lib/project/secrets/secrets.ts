import { AnnalsError } from '../../errors.js';
import { type Env, holdsCredential, isSecretName, SECRET_PREFIX } from '../../files/text/secrets.js';
import { str, TemplateFault, Undefined, type Value } from '../../jinja/index.js';
import { own } from '../data.js';
import { evaluate } from './expression.js';
import { hasMarker, isOneMarker, MARKER, type Marker, markersIn, markerText, withSecretNames } from './markers.js';

/** A shorter value occurs in any message by chance, so it is masked only between quotes. */
const SHORTEST_MASKED = 4;
/** A var may equal such a value by chance: a very short one, or a word such as `postgres`. */
const COMMON_VALUE = /^(.{0,5}|[a-z]{0,9})$/s;
/** The value of a switch such as `MULTI_PASS` or `USE_SALT`. */
const SWITCH = /^(true|false|yes|no|on|off)$/i;
/** PostgreSQL cuts a name to this length. */
const LONGEST_NAME = 63;
const NAME = /^[\w.-]+$/;
const STAND_IN = ` It's a "stand-in"\\ `;

/** `env_vars` of annals.yml: the variables that are secrets, and those that are not, whatever their names. */
export interface EnvVars {
  readonly secret: readonly string[];
  readonly plain: readonly string[];
}

interface SecretsOptions {
  /** The variables that the project is known to read. */
  readonly names?: readonly string[] | undefined;
  readonly declared?: EnvVars | undefined;
  /** The parse of a deployment: a variable that is not set here will be set for its runs. */
  readonly setLater?: boolean | undefined;
  /** Variables that have a value which could not be read, each with the reason. Their defaults must not apply. */
  readonly unreadable?: ReadonlyMap<string, string>;
}

/** The values of a project's secret variables. Its fields are private, so that no log or JSON shows them. */
export class Secrets {
  readonly #env: Env;
  readonly #options: SecretsOptions;
  readonly #names: Set<string>;
  /** Those that came as vars, and not from the environment. */
  readonly #fromVars = new Map<string, string>();
  /** By marker. */
  readonly #derived = new Map<string, Value>();

  constructor(env: Env, options: SecretsOptions = {}) {
    this.#env = env;
    this.#options = options;
    this.#names = new Set(options.names);
  }

  get names(): string[] {
    return [...this.#names].sort();
  }

  get inUse(): boolean {
    return this.#names.size > 0;
  }

  /** Whether a variable or a var is a secret: by annals.yml, else by its name, else by its value. */
  isSecret(name: string, value: string | undefined = this.#lookUp(name)): boolean {
    const isGuessed = (isSecretName(name) && !SWITCH.test(value ?? '')) || holdsCredential(value ?? '');
    return this.declaredSecret(name) ?? (this.#names.has(name) || name.startsWith(SECRET_PREFIX) || isGuessed);
  }

  /** What annals.yml says, if it lists the name. */
  declaredSecret(name: string): boolean | undefined {
    const { secret = [], plain = [] } = this.#options.declared ?? {};
    if (plain.includes(name)) return false;
    return secret.includes(name) || undefined;
  }

  /** The environment's secrets, by name, whether or not the project reads them. Common values are left out. */
  inEnvironment(): [name: string, value: string][] {
    return Object.entries(this.#env).flatMap(([name, value = '']): [string, string][] =>
      !COMMON_VALUE.test(value) && NAME.test(name) && this.isSecret(name) ? [[name, value]] : [],
    );
  }

  /** Keeps the value of a var that is a secret, and gives its marker. */
  keepVar(name: string, value: string): string {
    this.#fromVars.set(name, value);
    return this.read(name) ?? '';
  }

  /** Notes that the project reads a variable. Only the markers of such variables are revealed. */
  add(name: string): void {
    this.#names.add(name);
  }

  /** What `env_var` gives: a marker, or nothing if the variable is not set. An empty value is no secret. */
  read(name: string): string | undefined {
    if (!NAME.test(name)) {
      throw new TemplateFault(`Name the secret ${name} with letters, digits and underscores only.`, 'secret_env_var');
    }
    this.add(name);
    const reason = this.#options.unreadable?.get(name);
    if (reason !== undefined) throw new TemplateFault(reason, 'missing_env_var');
    const value = this.#lookUp(name);
    return value || this.#options.setLater ? markerText([name]) : value;
  }

  /** The value itself, for a variable that no template reads. Keep it nowhere. */
  plainValue(name: string): string | undefined {
    const reason = this.#options.unreadable?.get(name);
    if (reason !== undefined) throw new AnnalsError('missing_env_var', reason);
    return own(this.#env, name);
  }

  isSet(name: string): boolean {
    return this.#lookUp(name) !== undefined;
  }

  /** SQL with the values in place of its markers. Send it to the database, and keep it nowhere. */
  async reveal(text: string): Promise<string> {
    if (!this.inUse || !hasMarker(text)) return text;
    if (hasMarker(text.replace(MARKER, ''))) {
      throw new AnnalsError(
        'secret_env_var',
        'A template changed a secret in a way that annals cannot follow. Use a filter for that, or do it in SQL.',
      );
    }
    const values = new Map<string, string>();
    for (const marker of this.#ownMarkersIn(text)) values.set(marker.text, str(await this.#valueOf(marker)));
    return text.replace(MARKER, (found) => values.get(found) ?? found);
  }

  /** The same for SQL from the ledger, which may name a variable that the project no longer reads. */
  revealStored(text: string): Promise<string> {
    for (const { names } of markersIn(text)) for (const name of names) this.add(name);
    return this.reveal(text);
  }

  /** The same for an operand in a template, where a lone marker may stand for a number. */
  revealValue(text: string): Promise<Value> {
    const [marker] = isOneMarker(text) ? this.#ownMarkersIn(text) : [];
    return marker ? this.#valueOf(marker) : this.reveal(text);
  }

  /** Puts markers in the place of values, in text that a template gets from the database. */
  withMarkers(text: string): string {
    const markers = new Map(this.#knownValues().filter(([value]) => value.length >= SHORTEST_MASKED || value === text));
    return replaceEach(text, markers);
  }

  /** Each way in which a message may quote a value, with the text to put there. The longest come first. */
  masks(): [string, string][] {
    const masks = this.#knownValues().flatMap(([value, marker]) => {
      const shown = withSecretNames(marker);
      if (value.length < SHORTEST_MASKED) {
        return ['"', "'"].map((quote): [string, string] => [quote + value + quote, quote + shown + quote]);
      }
      return [value, value.toLowerCase(), value.toUpperCase(), value.trim() || value]
        .flatMap((cased) => [cased, cased.slice(0, LONGEST_NAME), cased.replaceAll("'", "''")])
        .map((spelling): [string, string] => [spelling, shown]);
    });
    return [...new Map(masks)].sort(([one], [other]) => other.length - one.length);
  }

  /** A message with the names of secrets in place of their values and markers. */
  hide(message: string): string {
    if (!this.inUse) return message;
    const markers = markersIn(message).map(({ text }): [string, string] => [text, withSecretNames(text)]);
    const masks = this.masks();
    // A message may have been masked before, and a value may be part of a name.
    const masked = masks.map(([, shown]): [string, string] => [shown, shown]);
    return replaceEach(message, new Map([...masks, ...masked, ...markers]));
  }

  /** Any other is only text: it came from a row, or from a configuration that the project no longer has. */
  #ownMarkersIn(text: string): Marker[] {
    return markersIn(text).filter(({ names }) => names.every((name) => this.#names.has(name)));
  }

  /** Each with its marker. */
  #knownValues(): [string, string][] {
    const given = this.names.map((name): [string, string] => [this.#lookUp(name) ?? '', markerText([name])]);
    const derived = [...this.#derived].map(([marker, value]): [string, string] => [str(value), marker]);
    return [...derived, ...given].filter(([value]) => value.trim() !== '');
  }

  async #valueOf({ text, names, expression }: Marker): Promise<Value> {
    const values = names.map((name) => this.#given(name));
    if (expression === undefined) return values[0] ?? '';
    const known = this.#derived.get(text);
    if (known !== undefined) return known;
    const value = await evaluate(expression, { reveal: ([operand = '']) => this.revealValue(str(operand)) }).catch(
      () => {
        throw new AnnalsError('secret_env_var', failedOperation(names));
      },
    );
    if (value instanceof Undefined) throw new AnnalsError('secret_env_var', failedOperation(names));
    this.#derived.set(text, value);
    return value;
  }

  #lookUp(name: string): string | undefined {
    return this.#fromVars.get(name) ?? own(this.#env, name);
  }

  #given(name: string): string {
    const { setLater, unreadable } = this.#options;
    const value = this.#lookUp(name) ?? (setLater ? STAND_IN : undefined);
    if (value !== undefined) return value;
    throw new AnnalsError(
      'missing_env_var',
      unreadable?.get(name) ??
        `The SQL needs the secret ${name}, of which annals keeps only the name. Set that variable.`,
    );
  }
}

interface ProjectWithSecrets {
  readonly manifest: { readonly secrets?: readonly string[]; readonly envVars?: EnvVars | undefined };
  readonly secrets?: Secrets | undefined;
}

const fromProcess = new WeakMap<object, Secrets>();

/** A project that was not loaded in this process, such as a deployed one, takes them from the process's environment. */
export function secretsOf({ manifest, secrets }: ProjectWithSecrets): Secrets {
  const found =
    secrets ??
    fromProcess.get(manifest) ??
    new Secrets(process.env, { names: manifest.secrets, declared: manifest.envVars });
  if (!secrets) fromProcess.set(manifest, found);
  return found;
}

export function failedOperation(names: readonly string[]): string {
  return `A filter or function failed on the value of ${names.join(' and ')}. The cause is not shown, as it may quote that secret.`;
}

/** In one pass, so that no replacement is replaced in turn. */
function replaceEach(text: string, replacements: ReadonlyMap<string, string>): string {
  const present = [...replacements.keys()].filter((part) => text.includes(part));
  if (present.length === 0) return text;
  const patterns = present
    .sort((one, other) => other.length - one.length)
    .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return text.replace(new RegExp(patterns.join('|'), 'g'), (found) => replacements.get(found) ?? found);
}
