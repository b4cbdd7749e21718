import { type Location, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { Dict, type HostFunction, str, TemplateFault, Undefined, type Value } from '../../jinja/index.js';
import { MacroLibrary } from '../context/macro-library.js';
import {
  configValue,
  graphValue,
  modelValue,
  type NodeFacts,
  nodeValue,
  referenceMembers,
} from '../context/node-members.js';
import { RelationValue } from '../context/relation.js';
import { hasJinja } from '../context/settings-members.js';
import type { TemplateContext } from '../context/template-context.js';
import { GENERIC_TEST, genericTestFunction } from '../context/test-arguments.js';
import { type DataMap, listOf, textOf, toData } from '../data.js';
import type { NodeFault, Template } from '../manifest.js';
import type { Reference } from '../references.js';
import { Config, isHookKey, type Setting, setting } from './config.js';
import type { Draft } from './drafts.js';
import type { Loader } from './loader.js';
import { elementaryFault, faultOf } from './node-faults.js';
import { documentation } from './properties.js';
import { flag } from './schemas.js';

/** A draft after its first render, which shows its config and what it refers to. */
export interface ParsedNode {
  readonly draft: Draft;
  readonly config: Config;
  readonly enabled: boolean;
  /** Those of its `config()` calls. */
  readonly inline: readonly Setting[];
  readonly references: readonly Reference[];
  /** Of its hooks, which may name the node itself. */
  readonly hookReferences: readonly Reference[];
  readonly fault?: NodeFault | undefined;
}

/** For a second render, once every node has its name. */
interface KnownRelations {
  readonly self: Value;
  resolve(reference: Reference): Value;
}

const DEFAULTS: Readonly<Record<Draft['kind'], DataMap>> = {
  model: { materialized: 'view' },
  seed: { materialized: 'seed' },
  snapshot: { materialized: 'snapshot' },
  test: { materialized: 'test', schema: 'dbt_test__audit' },
};

/** Its relation is a placeholder until the node is named. */
export function factsOf(loader: Loader, draft: Draft, config: Config): NodeFacts {
  return {
    kind: draft.kind,
    id: draft.id,
    name: draft.name,
    package: draft.package.name,
    path: draft.location.file,
    fqn: draft.fqn,
    tags: listOf(config.values.tags).map(textOf),
    dependsOn: [],
    relation: { schema: loader.project.target.schema, name: draft.name },
    config: config.values,
    template: draft.template,
    properties: { ...documentation(draft.description, draft.columns), ...draft.properties },
  };
}

export async function parseNode(loader: Loader, draft: Draft, known?: KnownRelations): Promise<ParsedNode> {
  const refused = elementaryFault(draft.package.name, draft.generic?.name, draft.location);
  if (refused || isPlainTest(loader, draft)) {
    const config = configOf(loader, draft, []);
    const enabled = config.read('enabled', flag) ?? true;
    return {
      draft,
      config,
      enabled,
      inline: [],
      references: draft.generic ? [draft.generic.tested] : [],
      hookReferences: [],
      fault: refused,
    };
  }
  const parsing = new ParseTimeRender(loader, draft, known);
  const { context } = parsing;
  let { fault } = draft;
  const noteFault = (error: unknown): void => {
    fault ??= faultOf(error);
  };
  if (draft.template) await context.render(draft.template).catch(noteFault);
  const references = parsing.references.splice(0);
  if (fault && draft.generic) references.unshift(draft.generic.tested);
  const config = parsing.config();
  const enabled = config.read('enabled', flag) ?? true;
  const hooks = [...config.hooks('pre-hook'), ...config.hooks('post-hook')].map((hook) => hook.template);
  if (enabled) {
    if (draft.template && draft.package === loader.root)
      await refuseUnknownMacros(loader, draft, draft.template, context).catch(noteFault);
    for (const hook of hooks) if (hasJinja(hook.text)) await context.render(hook).catch(noteFault);
    const macros = [...context.macrosUsed].map((macro) => macro.template);
    for (const template of [draft.template, ...hooks, ...macros]) loader.scanForEnv(template?.text ?? '');
  }
  return { draft, config, enabled, inline: parsing.inline, references, hookReferences: parsing.references, fault };
}

/** Most of a project's nodes are these, and rendering them would show nothing new. */
function isPlainTest(loader: Loader, { generic, package: of }: Draft): boolean {
  if (generic?.name !== 'not_null' && generic?.name !== 'unique') return false;
  const library = MacroLibrary.of(loader.project);
  return (
    Object.keys(generic.arguments).join() === 'model,column_name' &&
    ![`test_${generic.name}`, 'get_where_subquery', 'ref', 'source'].some((name) => library.override(of.name, name))
  );
}

function configOf(loader: Loader, draft: Draft, inline: readonly Setting[]): Config {
  const { kind, package: of, fqn, settings, location, generic } = draft;
  const defaults = Object.entries(DEFAULTS[kind]).map(([key, data]) => setting(key, data, location));
  // A generic test's own `config()` gives defaults, which each use may change.
  const own = generic ? [...inline, ...settings] : [...settings, ...inline];
  return new Config([...defaults, ...loader.withProjectSettings(of, kind, fqn, own)], location);
}

/** The `ref` or `source` that an expression in a property calls, if any. */
export async function referenceIn(
  loader: Loader,
  draft: Draft,
  call: string,
  location: Location,
): Promise<Reference | undefined> {
  const parsing = new ParseTimeRender(loader, draft);
  await parsing.context.renderText(hasJinja(call) ? call : `{{ ${call} }}`, location);
  return parsing.references[0];
}

/** One render with `execute` false, and what it collects. */
class ParseTimeRender {
  readonly inline: Setting[] = [];
  readonly references: Reference[] = [];
  readonly context: TemplateContext;

  constructor(
    private readonly loader: Loader,
    private readonly draft: Draft,
    known?: KnownRelations,
    strict = false,
  ) {
    const { database, target } = loader.settings;
    const placeholder = (name: string): Value => RelationValue.of(database, { schema: target.schema, name });
    const facts = (): NodeFacts => factsOf(loader, draft, this.config());
    const node = { kind: draft.kind, value: (): Value => nodeValue(facts(), database) };
    const members = {
      ...referenceMembers((reference) => {
        this.references.push(reference);
        return known?.resolve(reference) ?? placeholder(reference.name);
      }),
      this: known?.self ?? placeholder(draft.name),
      config: configValue(() => this.config().values, { configure: this.configure, node }),
      get model(): Value {
        return modelValue(facts(), database);
      },
      get graph(): Value {
        return graphValue(undefined, database);
      },
      is_incremental: () => false,
      should_full_refresh: () => false,
      should_store_failures: () => false,
      [GENERIC_TEST]: genericTestFunction(draft.generic?.arguments ?? {}, draft.package.name, () => this.context),
    };
    this.context = loader.context(draft.package, members, strict);
  }

  config(): Config {
    return configOf(this.loader, this.draft, this.inline);
  }

  private readonly configure: HostFunction = ([mapping, ...extra], kwargs, { location }) => {
    if (mapping !== undefined && (!(mapping instanceof Dict) || extra.length > 0 || kwargs.size > 0)) {
      throw new TemplateFault("config takes named values, as in config(materialized='table'), or one dict.");
    }
    const given = [...(mapping ?? kwargs)].map(([key, value]) => setting(str(key), toData(value), location));
    const twice = given.find(({ key }, at) => isHookKey(key) && given.findIndex((other) => other.key === key) < at);
    if (twice) throw new TemplateFault(`config has both ${twice.key} and ${twice.key.replace('-', '_')}. Keep one.`);
    this.inline.push(...given);
    return '';
  };
}

/** The parse lets undefined values pass, as dbt's does. A call of one would fail every run, so it is found now. */
async function refuseUnknownMacros(
  loader: Loader,
  draft: Draft,
  { text }: Template,
  context: TemplateContext,
): Promise<void> {
  const calledNames = [...context.namesMissed].filter(
    (name) =>
      /^\w+$/.test(name) &&
      new RegExp(`(?<![\\w.])${name}(?:\\.\\w+)?\\s*\\(`).test(text) &&
      !new RegExp(`\\bset\\s[^=%]*\\b${name}\\b`).test(text),
  );
  if (calledNames.length === 0 || !draft.template) return;
  try {
    await new ParseTimeRender(loader, draft, undefined, true).context.render(draft.template);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    const name = error.cause instanceof Undefined ? error.cause.variable : undefined;
    if (name === undefined || !calledNames.includes(name)) return;
    const hint =
      didYouMean(name, ['ref', 'source', 'config', 'var', 'env_var', 'is_incremental', ...context.library.names()]) ||
      ' Define it under macros/, or add its package to packages.yml and run annals deps.';
    throw new UsageError('unknown_macro', `'${name}' is undefined: no macro or package has that name.${hint}`, {
      location: error.location,
    });
  }
}
