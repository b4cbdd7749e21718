import { z } from 'zod';
import type { Relation } from '../../database/sql.js';
import { type Location, UsageError } from '../../errors.js';
import { callMacro, str, type Value } from '../../jinja/index.js';
import { DBT } from '../context/macro-library.js';
import { configValue, type NodeFacts, nodeValue } from '../context/node-members.js';
import type { TemplateContext } from '../context/template-context.js';
import type { Config } from './config.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';
import { name } from './schemas.js';
import { quoting, storedName } from './sources.js';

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

  async relationOf(of: Package, node: NodeFacts, config: Config): Promise<Relation> {
    const { location } = config;
    const quoted = { ...this.#quoting, ...config.read('quoting', quoting) };
    const value = nodeValue(node, this.#loader.settings.database);
    const generate = (macro: string, key: string): Promise<string> =>
      this.#generate(of, macro, [config.read(key, customName) ?? null, value], location);
    const fixedSchema = node.kind === 'snapshot' ? config.read('target_schema', name) : undefined;
    return {
      schema: storedName(fixedSchema ?? (await generate('generate_schema_name', 'schema')), quoted.schema),
      name: storedName(await generate('generate_alias_name', 'alias'), quoted.identifier),
    };
  }

  async #generate(of: Package, macroName: string, args: readonly Value[], location: Location): Promise<string> {
    const context = this.#contexts.get(of) ?? this.#loader.context(of, { config: configValue(() => ({})) });
    this.#contexts.set(of, context);
    const result = str(await callMacro(context.lookup(macroName) ?? null, args, new Map(), location)).trim();
    if (result !== '') return result;
    const macro = context.library.visible(of.name, macroName);
    throw new UsageError(
      'empty_name',
      `${macroName} gives an empty name for ${location.file}. Make it give one in every case.`,
      {
        location: macro && macro.package !== DBT ? macro.template : location,
      },
    );
  }
}
