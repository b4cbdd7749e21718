import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { callMacro, str } from '../../jinja/index.js';
import { MacroLibrary } from '../context/macro-library.js';
import { configValue, type NodeFacts, nodeValue } from '../context/node-members.js';
import type { TemplateContext } from '../context/template-context.js';
import type { Config } from './config.js';
import type { Loader } from './loader.js';
import { namedDatabase } from './named-database.js';
import type { Package } from './project-file.js';
import { name } from './schemas.js';
import { namesUnder, quoting } from './sources.js';

const DATABASE_MACRO = 'generate_database_name';

const customName = z.union([z.literal(''), name]);

/** Gives nodes their schema and table name, through `generate_schema_name` and `generate_alias_name`. */
export class Namer {
  readonly #loader: Loader;
  readonly #contexts = new Map<Package, TemplateContext>();
  readonly #quoting: z.output<typeof quoting> | undefined;

  constructor(loader: Loader) {
    this.#loader = loader;
    this.#quoting = loader.root.yaml.get('quoting').optional(quoting);
  }

  async namesOf(of: Package, node: NodeFacts, config: Config): Promise<Pick<NodeFacts, 'relation' | 'unquoted'>> {
    const { location } = config;
    const quoted = { ...this.#quoting, ...config.read('quoting', quoting) };
    const generate = async (macroName: string, key: string, unchanged: string | undefined): Promise<string> => {
      const custom = config.read(key, customName) ?? null;
      const override = MacroLibrary.of(this.#loader.project).override(of.name, macroName);
      // Most nodes ask for nothing, and a large project loads much faster for not rendering that.
      if (!override && custom === null && unchanged !== undefined) return unchanged;
      const args = [custom, nodeValue(node, this.#loader.settings.database)];
      const macro = this.#contextOf(of).lookup(macroName) ?? null;
      const result = str(await callMacro(macro, args, new Map(), location)).trim();
      if (result !== '') return result;
      throw new UsageError(
        'empty_name',
        `${macroName} gives an empty name for ${node.name}. Make it give one in every case.`,
        {
          location: override?.template ?? location,
        },
      );
    };
    const schema =
      (node.kind === 'snapshot' ? config.read('target_schema', name) : undefined) ??
      (await generate('generate_schema_name', 'schema', this.#loader.project.target.schema));
    const alias = await generate('generate_alias_name', 'alias', node.properties?.version ? undefined : node.name);
    return namesUnder(quoted, { schema, name: alias });
  }

  /** Nothing when the node is in whichever database the run connects to. */
  async databaseOf(of: Package, node: NodeFacts, config: Config): Promise<string | undefined> {
    const loader = this.#loader;
    const fixed = node.kind === 'snapshot' ? config.read('target_database', z.string()) : undefined;
    if (fixed) return namedDatabase(loader, fixed, config.locate('target_database'));
    const custom = config.read('database', z.string());
    const override = MacroLibrary.of(loader.project).override(of.name, DATABASE_MACRO);
    if (!override) return namedDatabase(loader, custom, config.locate('database'));
    const macro = this.#contextOf(of).lookup(DATABASE_MACRO) ?? null;
    const args = [custom ?? null, nodeValue(node, loader.settings.database)];
    const result = await callMacro(macro, args, new Map(), config.location);
    const generated = result === null ? '' : str(result).trim();
    return namedDatabase(loader, generated, generated === custom ? config.locate('database') : override.template);
  }

  #contextOf(of: Package): TemplateContext {
    const context = this.#contexts.get(of) ?? this.#loader.context(of, { config: configValue(() => ({})) });
    this.#contexts.set(of, context);
    return context;
  }
}
