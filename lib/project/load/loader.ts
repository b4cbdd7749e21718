/**
 * The steps of `loadProject`. Files become drafts (`drafts.ts`), get their properties (`patches.ts`), are rendered
 * once to find their config and refs (`parse-node.ts`), are named (`naming.ts`), and join the graph (`link-node.ts`).
 */

import { formatLocation, type Location } from '../../errors.js';
import { type Env, SECRET_PREFIX } from '../../files/text/secrets.js';
import { type Block, splitBlocks } from '../../jinja/index.js';
import { invocationValues } from '../context/invocation.js';
import { BLOCK_TAGS, definitionOf, type TemplateProject } from '../context/macro-library.js';
import { EnvVarFunction, targetValue, varFunction } from '../context/settings-members.js';
import { DBT_VERSION, TemplateContext } from '../context/template-context.js';
import { type DataMap, own } from '../data.js';
import { type ProjectFlags, projectFlags } from '../flags.js';
import type { Target } from '../manifest.js';
import { pythonModules } from '../python/modules.js';
import type { Members } from '../python/objects.js';
import type { Secrets } from '../secrets/secrets.js';
import type { DbtWarning, WarningName } from '../warning-names.js';
import type { Setting } from './config.js';
import { ConfigTree } from './config-tree.js';
import type { ProjectFiles, ProjectPath } from './files.js';
import { type Materialization, readMacros } from './macros.js';
import {
  dispatchOrder,
  type Package,
  parseProjectFile,
  type ResourceKind,
  readInstalledPackages,
  readPackage,
  resourceFolders,
  varsOf,
} from './project-file.js';
import type { YamlValue } from './yaml-value.js';

const METADATA_PREFIX = 'DBT_ENV_CUSTOM_ENV_';

type ConfiguredKind = 'model' | 'seed' | 'snapshot' | 'test' | 'unit_test' | 'source' | 'analysis';

/** The process's environment, and a record of what was read from it: values, and of secrets only the names. */
export class EnvRecorder {
  readonly values = new Map<string, string>();

  constructor(
    private readonly env: Env,
    readonly secrets: Secrets,
  ) {}

  readonly read = (name: string): string | undefined => {
    const value = own(this.env, name);
    if (value !== undefined) this.values.set(name, value);
    return value;
  };

  /** `DBT_ENV_CUSTOM_ENV_X` as `X`, but for secrets. */
  metadata(): Record<string, string> {
    const named = Object.entries(this.env).filter(
      ([name]) => name.startsWith(METADATA_PREFIX) && !this.secrets.isSecret(name),
    );
    return Object.fromEntries(named.map(([name, value = '']) => [name.slice(METADATA_PREFIX.length), value]));
  }

  /** Also keeps what a template reads only at run time, such as under `is_incremental()`. */
  scan(text: string): void {
    for (const [, name = ''] of text.matchAll(/\benv_var\(\s*['"](\w+)['"]/g)) {
      if (!this.secrets.isSecret(name)) this.read(name);
      else if (!name.startsWith(SECRET_PREFIX)) this.secrets.add(name);
    }
  }
}

export interface LoadSettings {
  readonly target: Target;
  readonly database: string;
  readonly vars: DataMap;
  readonly args: DataMap;
  readonly env: EnvRecorder;
  /** Of `config` in profiles.yml, where older projects keep them. */
  readonly profileFlags?: ProjectFlags | undefined;
}

/** An item of one of `RESOURCE_SECTIONS`, with what its Jinja can use. */
interface ResourceEntry {
  readonly section: string;
  readonly package: Package;
  readonly file: ProjectPath;
  readonly yaml: YamlValue;
  readonly members: Members;
}

/** What Jinja in a YAML file can use. */
export function yamlMembers({ target, database, env, vars, args }: LoadSettings): Members {
  return {
    flags: invocationValues(args).flags,
    env_var: new EnvVarFunction(env.read, env.secrets),
    var: varFunction(vars, { required: true }),
    target: targetValue(target, database),
    modules: pythonModules(BigInt(Date.now()) * 1000n),
    dbt_version: DBT_VERSION,
  };
}

/** What every step of a load shares: the files, the packages with their macros and config, and the notices. */
export class Loader {
  readonly notices = new Set<string>();
  readonly warnings: DbtWarning[] = [];
  readonly flags: ProjectFlags;
  /** The items of properties files that only `graph` shows. */
  readonly resources: ResourceEntry[] = [];
  /** The items under `analyses` in those files. */
  readonly analyses: YamlValue[] = [];
  readonly project: TemplateProject;
  readonly materializations: readonly Materialization[];
  readonly #scanned = new Set<string>();
  readonly #trees = new Map<string, ConfigTree>();

  private constructor(
    readonly files: ProjectFiles,
    readonly settings: LoadSettings,
    readonly root: Package,
    /** The root is the first. */
    readonly packages: readonly Package[],
  ) {
    const found = packages.map((of) => readMacros(files, of, (file) => this.blocksOf(file)));
    this.flags = { ...settings.profileFlags, ...root.yaml.get('flags').optional(projectFlags) };
    const followsPackages = this.flags.require_explicit_package_overrides_for_builtin_materializations === false;
    this.materializations = found.slice(0, followsPackages ? undefined : 1).flatMap((of) => of.materializations);
    // A package's macros are parsed only when called, as most serve other warehouses.
    for (const macro of found[0]?.macros ?? []) definitionOf(macro);
    this.project = {
      project: root.name,
      target: { ...settings.target, profile: root.yaml.get('profile').data?.toString() },
      macros: found.flatMap(({ macros }) => macros),
      vars: Object.fromEntries(packages.map((of) => [of.name, varsOf(files, of, root, settings.vars)])),
      dispatch: dispatchOrder(root),
      args: { ...settings.args, vars: settings.vars },
      metadataEnv: settings.env.metadata(),
    };
    for (const warning of root.yaml.warnings) this.notices.add(warning);
  }

  static async open(files: ProjectFiles, settings: LoadSettings): Promise<Loader> {
    const members = yamlMembers(settings);
    const root = await readPackage(parseProjectFile(files, '.'), '.', members);
    return new Loader(files, settings, root, [root, ...(await readInstalledPackages(files, root, members))]);
  }

  list(of: Package, kinds: readonly ResourceKind[], extensions: readonly string[]): ProjectPath[] {
    return this.files.list(
      of.folder,
      kinds.flatMap((kind) => resourceFolders(of, kind)),
      extensions,
    );
  }

  /** A file's macros, snapshots and the like. `mayHaveNone`: a file without blocks is a template itself. */
  blocksOf(file: string, mayHaveNone = false): Block[] {
    const outside: [word: string, line: number][] = [];
    const blocks = splitBlocks(this.files.text(file), { file, tags: BLOCK_TAGS }, (...tag) => outside.push(tag));
    for (const [word, line] of mayHaveNone && blocks.length === 0 ? [] : outside) {
      const text = `This '${word}' is outside any block, where it does nothing. Move or remove it.`;
      this.warnQuietly('UnexpectedJinjaBlockDeprecation', text, { file, line });
    }
    return blocks;
  }

  notice(text: string, location?: Location): void {
    this.notices.add(location ? `${formatLocation(location)}: ${text}` : text);
  }

  /** A notice that is one of dbt's warnings too, and so can be made an error. */
  warn(name: WarningName, text: string, location?: Location): void {
    this.notice(text, location);
    this.warnQuietly(name, text, location);
  }

  /** The same for a warning that dbt's `warn_error` reaches only under a flag. */
  warnUnderFlag(name: WarningName, text: string, location?: Location): void {
    if (this.flags.require_all_warnings_handled_by_warn_error) this.warn(name, text, location);
    else this.notice(text, location);
  }

  /** A warning of dbt's that shows only if it is made an error. */
  warnQuietly(name: WarningName, text: string, location?: Location): void {
    const message = location ? `${formatLocation(location)}: ${text}` : text;
    if (!this.warnings.some((known) => known.message === message)) this.warnings.push({ name, message });
  }

  /** Puts a node's own settings between its package's and, stronger still, what the project says of the package. */
  withProjectSettings(of: Package, kind: ConfiguredKind, fqn: readonly string[], own: readonly Setting[]): Setting[] {
    const overrides = of === this.root ? [] : this.#tree(this.root, kind).settingsFor(fqn);
    return [...this.#tree(of, kind).settingsFor(fqn), ...own, ...overrides];
  }

  /** Notes the variables that a template names, itself or through the vars and the project's macros that it names. */
  scanForEnv(template: string): void {
    const pending = [template];
    for (const text of pending) {
      if (this.#scanned.has(text)) continue;
      this.#scanned.add(text);
      this.settings.env.scan(text);
      const called = new Set(text.match(/\w+(?=\s*\()/g));
      for (const macro of this.project.macros) {
        if (macro.package === this.root.name && called.has(macro.name)) pending.push(macro.template.text);
      }
      for (const [, name = ''] of text.matchAll(/\bvar\(\s*['"](\w+)['"]/g)) {
        const values = Object.values(this.project.vars).map((vars) => own(vars, name));
        pending.push(...values.filter((value) => typeof value === 'string'));
      }
    }
  }

  unusedConfig(): string[] {
    return (['model', 'seed', 'snapshot', 'test', 'unit_test', 'source'] as const).flatMap((kind) =>
      this.#tree(this.root, kind).unused(),
    );
  }

  /** A context for the parse, in which `execute` is false. */
  context(of: Package, members: Members, strict = false): TemplateContext {
    const { database, env } = this.settings;
    return new TemplateContext({
      project: this.project,
      package: of.name,
      database,
      readEnv: env.read,
      secrets: env.secrets,
      members,
      strict,
      onWarning: ({ name, message }, location) => this.warnQuietly(name, env.secrets.hide(message), location),
    });
  }

  #tree(of: Package, kind: ConfiguredKind): ConfigTree {
    const key = `${of.name}.${kind}`;
    const known = this.#trees.get(key);
    if (known) return known;
    const plural = kind === 'analysis' ? 'analyses' : `${kind}s`;
    const section = kind === 'test' && of.yaml.get('data_tests').data !== null ? 'data_tests' : plural;
    const paths = this.packages.flatMap((any) =>
      this.list(any, kind === 'test' || kind === 'unit_test' || kind === 'source' ? ['model', 'test'] : [kind], [
        'sql',
        'csv',
        'csv.gz',
        'xlsx',
        'yml',
        'yaml',
      ]),
    );
    const steps = new Set([
      ...this.packages.map(({ name }) => name),
      ...paths.flatMap(({ folders, stem }) => [...folders, stem]),
    ]);
    const tree = new ConfigTree(of.yaml.get(section), (name) => steps.has(name));
    this.#trees.set(key, tree);
    return tree;
  }
}
