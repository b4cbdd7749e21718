/**
 * The names that dbt gives a template: macros, `ref`, `config`, `adapter` and the rest. This file looks a name up, and
 * the others of this folder each supply a group of names.
 */

import type { Location } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import {
  bindMacro,
  type Call,
  type Environment,
  type HostFunction,
  HostObject,
  type Interceptor,
  type Rendered,
  render,
  returnFromMacro,
  str,
  TemplateFault,
  truthy,
  type Value,
} from '../../jinja/index.js';
import { own, toValue } from '../data.js';
import type { Macro, Manifest, Template } from '../manifest.js';
import { Moment, UTC } from '../python/datetime.js';
import { pythonModules } from '../python/modules.js';
import { define, isNone, type Members, Module } from '../python/objects.js';
import type { RenderHost } from '../rendering.js';
import { secretOperations } from '../secrets/operations.js';
import type { Secrets } from '../secrets/secrets.js';
import type { DbtWarning } from '../warning-names.js';
import { asError, treatmentOf } from '../warnings.js';
import { databaseMembers } from './adapter.js';
import { pureFunctions, sqlFilters } from './functions.js';
import { historyMacros } from './history-macros.js';
import { flagsData, invocationValues } from './invocation.js';
import { DBT, definitionOf, MacroLibrary, parseTemplate, type TemplateProject } from './macro-library.js';
import { EnvVarFunction, type ReadEnv, targetValue, varFunction } from './settings-members.js';

/** The release of dbt whose behaviour templates can count on. */
export const DBT_VERSION = '1.11.7';
const MAX_VAR_DEPTH = 20;

/** What a name stands for in place of `original`. `packageName` is given if the template wrote one before it. */
export type Override = (name: string, packageName: string | undefined, original: Value) => Value;

interface ContextOptions {
  readonly project: TemplateProject;
  /** The package whose macros and vars the templates see. */
  readonly package: string;
  readonly database: string;
  readonly readEnv: ReadEnv;
  readonly secrets: Secrets;
  /** Absent at the parse, where `execute` is false. */
  readonly run?: { readonly manifest: Manifest; readonly host: RenderHost };
  /** At the parse, fail on any use of an undefined value, as a run does. */
  readonly strict?: boolean;
  /** At the parse, gets what `exceptions.warn` says. */
  readonly onWarning?: (warning: DbtWarning, location?: Location) => void;
  /** `ref`, `config`, `this` and whatever else depends on what is being rendered. Getters keep them lazy. */
  readonly members: Members;
  readonly override?: Override | undefined;
}

/** An object whose members are looked up when asked for, as attributes, items or by `get`. */
class Namespace extends HostObject {
  constructor(
    readonly typeName: string,
    private readonly find: (name: string) => Value | undefined,
  ) {
    super();
  }

  override attribute(name: string): Value | undefined {
    const found = this.find(name);
    if (found !== undefined || name !== 'get') return found;
    return ([key = null, fallback = null]) => this.find(str(key)) ?? fallback;
  }

  override contains(member: Value): boolean {
    return this.find(str(member)) !== undefined;
  }
}

/** dbt's names for the templates of one node, and a record of which macros and vars they used. */
export class TemplateContext implements Environment {
  readonly filters = sqlFilters;
  readonly chainable: boolean;
  readonly library: MacroLibrary;
  readonly macrosUsed = new Set<Macro>();
  readonly varsRead = new Set<string>();
  readonly namesMissed = new Set<string>();
  readonly #options: ContextOptions;
  #runMembers: Members | undefined;
  #databaseMembers: Members | undefined;
  #varDepth = 0;

  constructor(options: ContextOptions) {
    this.#options = options;
    this.chainable = !options.run && !options.strict;
    this.library = MacroLibrary.of(options.project);
  }

  get intercept(): Interceptor | undefined {
    return secretOperations(this.#options.secrets, this.filters);
  }

  /** Names that become known after the first render, such as the compiled code for a node's hooks. */
  add(members: Members): void {
    Object.defineProperties(this.#options.members, Object.getOwnPropertyDescriptors(members));
  }

  render(template: Template, call?: Call): Promise<Rendered> {
    return render(parseTemplate(template), this, call);
  }

  /** Renders text that was found in a value, and so has no place of its own. */
  renderText(text: string, { file, line = 1 }: Location, call?: Call): Promise<Rendered> {
    return this.render({ text, file, line }, call);
  }

  /** As in dbt, a macro hides a built-in of the same name, which stays within reach under `builtins`. */
  lookup(name: string): Value | undefined {
    const macro = this.library.visible(this.#options.package, name);
    const found = macro ? this.callable(macro, name) : this.#builtin(name);
    if (found !== undefined) return this.#overridden(name, undefined, found);
    if (name === 'annals' || this.library.hasPackage(name)) return this.#package(name);
    this.namesMissed.add(name);
    return undefined;
  }

  /** A macro of dbt's that is called by its plain name goes through dispatch. */
  callable(macro: Macro, calledAs = macro.name): Value {
    const dispatched =
      macro.package === DBT && calledAs === macro.name && this.library.dispatch(this.#options.package, macro.name, DBT);
    return this.#bind(dispatched || macro);
  }

  #bind(macro: Macro): Value {
    this.macrosUsed.add(macro);
    return bindMacro(definitionOf(macro), this);
  }

  #overridden(name: string, packageName: string | undefined, original: Value): Value {
    const { override } = this.#options;
    return override ? override(name, packageName, original) : original;
  }

  #package(packageName: string): Value {
    return new Namespace(packageName, (name) => {
      const macro = this.library.inPackage(packageName, name);
      const builtin = !macro && packageName === DBT ? this.#builtin(name) : undefined;
      const found = macro ? this.callable(macro, name) : builtin;
      if (found !== undefined) return this.#overridden(name, packageName, found);
      return packageName === 'annals' ? historyMacros(this.#options.run).attribute(name) : undefined;
    });
  }

  #builtin(name: string): Value | undefined {
    const given = own(this.#options.members, name);
    if (given !== undefined) return given;
    this.#runMembers ??= this.#makeRunMembers();
    const common = own(this.#runMembers, name) ?? own(pureFunctions, name);
    if (common !== undefined) return common;
    this.#databaseMembers ??= databaseMembers(this.#options.run?.host, this.#dispatch());
    return own(this.#databaseMembers, name);
  }

  #dispatch(): HostFunction {
    return define('dispatch', ['macro_name', 'macro_namespace?'], ([given, namespace]) => {
      const name = str(given ?? '');
      const macro = this.library.dispatch(this.#options.package, name, isNone(namespace) ? undefined : str(namespace));
      if (macro) return this.#bind(macro);
      const hint = didYouMean(`default__${name}`, this.library.names());
      throw new TemplateFault(`dispatch found neither postgres__${name} nor default__${name}.${hint}`, 'unknown_macro');
    });
  }

  #warn(message: string, { location }: Call): string {
    if (this.#raise({ name: 'JinjaLogWarning', message }, location)) this.#options.run?.host.log(message, 'warn');
    return '';
  }

  /** Throws if the run makes the warning an error. True if it is to be shown. */
  #raise(warning: DbtWarning, location?: Location): boolean {
    const { run, onWarning } = this.#options;
    onWarning?.(warning, location);
    const treatment = run && treatmentOf(run.manifest, warning.name);
    if (treatment === 'error') throw new TemplateFault(asError(warning), 'warning_as_error');
    return treatment === 'warn';
  }

  async #expandVar(text: string, call: Call): Promise<string> {
    if (this.#varDepth >= MAX_VAR_DEPTH) throw new TemplateFault(`The var '${text}' refers to itself.`);
    this.#varDepth++;
    try {
      return (await this.renderText(text, call.location, call)).text;
    } finally {
      this.#varDepth--;
    }
  }

  #makeRunMembers(): Members {
    const { project, package: packageName, database, readEnv, secrets, run } = this.#options;
    const host = run?.host;
    const clock = (): bigint => Moment.parse(host?.clock ?? new Date().toISOString())?.instant ?? 0n;
    const log = (message: Value | undefined, level: 'debug' | 'info'): string => {
      host?.log(str(message ?? ''), level);
      return '';
    };
    const fail = ([message = '']: readonly Value[], kwargs: ReadonlyMap<string, Value>): never => {
      throw new TemplateFault(str(kwargs.get('msg') ?? message), 'compiler_error');
    };
    let values: ReturnType<typeof invocationValues> | undefined;
    const invocation = (): ReturnType<typeof invocationValues> => {
      const ofRun = host && { ...host.args, which: host.command, full_refresh: host.fullRefresh };
      values ??= invocationValues({ ...flagsData(run?.manifest.flags), ...project.args, ...ofRun });
      return values;
    };
    const warnOfItertools = (): boolean =>
      this.#raise({
        name: 'ModulesItertoolsUsageDeprecation',
        message: "A template uses modules.itertools. Use Jinja's loops and filters.",
      });
    return {
      execute: run !== undefined,
      return: returnFromMacro,
      project_name: project.project,
      dbt_version: DBT_VERSION,
      invocation_id: host?.runId ?? '',
      thread_id: 'MainThread',
      defer_relation: null,
      write: () => '',
      database,
      schema: project.target.schema,
      env_var: new EnvVarFunction(readEnv, secrets),
      var: varFunction(own(project.vars, packageName) ?? {}, {
        required: run !== undefined,
        expand: (text, call) => this.#expandVar(text, call),
        onRead: (name) => this.varsRead.add(name),
      }),
      log: define('log', ['msg', 'info?'], ([message, info]) => log(message, truthy(info ?? false) ? 'info' : 'debug')),
      print: define('print', ['msg'], ([message]) => log(message, 'info')),
      render: async ([text = ''], _, call) => (await this.renderText(str(text), call.location, call)).text,
      exceptions: new Module('exceptions', {
        warn: define('warn', ['msg', 'node?'], ([message], call) => this.#warn(str(message ?? ''), call)),
        raise_compiler_error: fail,
        raise_database_error: fail,
        raise_not_implemented: fail,
        raise_fail_fast_error: fail,
      }),
      builtins: new Namespace('builtins', (name) => this.#builtin(name)),
      context: new Namespace('context', (name) => this.lookup(name)),
      target: targetValue(project.target, database),
      get run_started_at(): Value {
        return UTC.at(clock());
      },
      get modules(): Value {
        return pythonModules(clock(), warnOfItertools);
      },
      get selected_resources(): Value {
        return [...(host?.selected ?? [])];
      },
      get flags(): Value {
        return invocation().flags;
      },
      get invocation_args_dict(): Value {
        return invocation().invocation_args_dict;
      },
      dbt_metadata_envs: toValue(project.metadataEnv ?? {}),
    };
  }
}
