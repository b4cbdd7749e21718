import { UsageError } from '../../errors.js';
import { type BlockTags, type MacroDefinition, type Template as ParsedTemplate, parse } from '../../jinja/index.js';
import { own } from '../data.js';
import type { Macro, Manifest, Template } from '../manifest.js';
import { DBT_MACROS } from './builtin-macros.js';

export const DBT = 'dbt';
const BUILTIN_FILE = '(built in)';
const DISPATCH_PREFIXES = ['postgres__', 'default__'];

export const BLOCK_TAGS: BlockTags = {
  snapshot: 'body',
  docs: 'raw',
  materialization: 'raw',
  test: 'macro',
  data_test: 'macro',
};

/** The part of a manifest that exists before its nodes do. */
export type TemplateProject = Pick<
  Manifest,
  'project' | 'target' | 'macros' | 'vars' | 'dispatch' | 'args' | 'metadataEnv'
>;

const parsed = new WeakMap<Template, ParsedTemplate>();

export function parseTemplate(template: Template): ParsedTemplate {
  const { text, file, line } = template;
  const result = parsed.get(template) ?? parse(text, { file, line, tags: BLOCK_TAGS });
  parsed.set(template, result);
  return result;
}

export function definitionOf({ name, template }: Macro): MacroDefinition {
  const [definition] = parseTemplate(template).macros.values();
  if (!definition) throw new UsageError('invalid_macro', `${name} is not a macro.`, { location: template });
  return definition;
}

const BUILTINS: ReadonlyMap<string, Macro> = new Map(
  Object.entries(DBT_MACROS).map(([signature, body]) => {
    const name = signature.slice(0, signature.indexOf('('));
    const text = `{% macro ${signature} -%} ${body} {%- endmacro %}`;
    return [name, { package: DBT, name, template: { text, file: BUILTIN_FILE, line: 1 } }];
  }),
);

const libraries = new WeakMap<TemplateProject, MacroLibrary>();

/** Finds macros by dbt's rules. */
export class MacroLibrary {
  readonly #project: TemplateProject;
  readonly #packages: Map<string, Map<string, Macro>>;
  readonly #overrides = new Map<string, Macro | undefined>();

  private constructor(project: TemplateProject) {
    this.#project = project;
    this.#packages = new Map(Object.keys(project.vars).map((name) => [name, new Map()]));
    for (const macro of project.macros) this.#packages.get(macro.package)?.set(macro.name, macro);
  }

  static of(project: TemplateProject): MacroLibrary {
    const library = libraries.get(project) ?? new MacroLibrary(project);
    libraries.set(project, library);
    return library;
  }

  hasPackage(name: string): boolean {
    return name === DBT || this.#packages.has(name);
  }

  inPackage(packageName: string, name: string): Macro | undefined {
    if (packageName !== DBT) return this.#packages.get(packageName)?.get(name);
    return BUILTINS.get(name.replace(/^(?:postgres|default)__/, ''));
  }

  /** What a bare name means to a template of a package. */
  visible(from: string, name: string): Macro | undefined {
    return this.inPackage(from, name) ?? this.inPackage(this.#project.project, name) ?? this.inPackage(DBT, name);
  }

  /** Generic tests and operations are also found in packages that the name does not mention. */
  anywhere(from: string, dottedName: string): Macro | undefined {
    const [first = '', second] = dottedName.split('.');
    if (second !== undefined) return this.inPackage(first, second);
    return this.visible(from, first) ?? this.#project.macros.find((macro) => macro.name === first);
  }

  dispatch(from: string, name: string, namespace: string | undefined): Macro | undefined {
    const { project, dispatch } = this.#project;
    const order =
      namespace === undefined || !(this.hasPackage(namespace) || own(dispatch, namespace))
        ? [from, project]
        : (own(dispatch, namespace) ?? [project, namespace]);
    const builtin = namespace === undefined || namespace === DBT ? BUILTINS.get(name) : undefined;
    const found = order
      .flatMap((packageName) => DISPATCH_PREFIXES.map((prefix) => this.inPackage(packageName, prefix + name)))
      .find((macro) => macro !== undefined);
    return found ?? builtin;
  }

  /** The project's or a package's macro that takes the place of one of dbt's, if any. */
  override(from: string, name: string): Macro | undefined {
    const key = `${from} ${name}`;
    if (!this.#overrides.has(key)) {
      const found = [this.visible(from, name), this.dispatch(from, name, DBT)];
      this.#overrides.set(
        key,
        found.find((macro) => macro && macro.package !== DBT),
      );
    }
    return this.#overrides.get(key);
  }

  names(): string[] {
    return [...this.#project.macros.map((macro) => macro.name), ...BUILTINS.keys()];
  }
}
