import { Option } from 'commander';
import { z } from 'zod';
import { describeRelation } from '../../database/sql.js';
import { toJson } from '../../jinja/index.js';
import { nodeData } from '../../project/context/node-data.js';
import { withPrimaryKey } from '../../project/context/primary-keys.js';
import { type Data, type DataMap, mapOf, own, textOf, toValue } from '../../project/data.js';
import { databaseOf } from '../../project/databases.js';
import type { Manifest, ShownNode } from '../../project/manifest.js';
import { raiseWarnings } from '../../project/warnings.js';
import { databaseName } from '../../run/run-context.js';
import { type CommandSpec, command } from '../command.js';
import { resourceTypeFlags, selectionFlags, selectionOptions } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { selectedNodes, versionedName } from '../selected-nodes.js';
import { printable } from '../terminal.js';

const FORMATS = ['selector', 'name', 'path', 'json'] as const;

const DEFAULT_KEYS =
  'name resource_type package_name original_file_path unique_id alias source_name config tags depends_on'.split(' ');
const KEYS_WITH_DATABASE = ['database', 'relation_name'];

/** dbt selects these by a method of their own, and the others by their `fqn`. */
const KINDS_WITH_METHOD = ['source', 'exposure', 'metric', 'saved_query', 'semantic_model', 'unit_test'];

export const lsCommand: CommandSpec = command({
  usage: 'ls',
  summary: "List the project's nodes",
  details: `
    It prints each node's id, such as model.shop.orders. For dbt's default format, give --output selector. With
    --output or --resource-type, it lists exposures and metrics too. Analyses need --resource-type analysis or all.`,
  example: 'annals ls --select +fct_income --output json',
  flags: [
    ...selectionFlags(),
    ...resourceTypeFlags(),
    new Option('--output <format>', `a line for each node as dbt prints it: ${FORMATS.join(', ')} (default: its id)`),
    new Option('--output-keys <keys...>', 'the keys of --output json, such as name config.materialized'),
  ],
  options: selectionOptions.extend({
    output: z.string().toLowerCase().pipe(z.enum(FORMATS)).optional(),
    outputKeys: z.array(z.string()).optional(),
  }),
  async run(invocation, _args, { output, outputKeys, ...selection }) {
    const { manifest } = await invocation.project();
    const { nodes, unbuilt } = selectedNodes(invocation, manifest, selection);
    const kinds = selection.resourceType ?? (output && selection.models.length > 0 ? ['model'] : ['default']);
    // A report is built with its model, and is no model itself.
    const isAsked = ({ kind }: ShownNode): boolean =>
      kinds.some((asked) => asked === kind || asked === 'all' || (asked === 'default' && kind !== 'analysis'));
    const listed: ShownNode[] = [
      ...nodes.map((node) => (output === 'json' ? withPrimaryKey(manifest, node) : node)),
      ...(output || selection.resourceType ? unbuilt : []),
    ]
      .filter(isAsked)
      .sort((left, right) => (left.id < right.id ? -1 : 1));
    if (listed.length === 0) raiseWarnings(manifest, [{ name: 'NoNodesSelected', message: 'No node is selected.' }]);

    const keys = outputKeys?.flatMap((key) => key.split(/[\s,]+/)) ?? DEFAULT_KEYS;
    const database = keys.some((key) => KEYS_WITH_DATABASE.includes(key)) ? await nameOfDatabase(invocation) : '';
    const lineOf: Record<NonNullable<typeof output> | 'id', (node: ShownNode) => string> = {
      id: ({ id }) => id,
      name: searchName,
      selector: (node) =>
        KINDS_WITH_METHOD.includes(node.kind) ? `${node.kind}:${node.package}.${searchName(node)}` : node.fqn.join('.'),
      path: (node) => textOf(dataOf(manifest, node, database).original_file_path ?? node.path),
      json: (node) => toJson(toValue(withKeys(dataOf(manifest, node, database), keys))),
    };
    return {
      json: { nodes: listed.map(summaryOf) },
      text: printable(listed.map(lineOf[output ?? 'id']).join('\n')),
    };
  },
});

function summaryOf({ id, name, kind, path, tags, dependsOn, relation }: ShownNode): Record<string, unknown> {
  return { id, name, kind, path, tags, dependsOn, relation: describeRelation(relation) };
}

function searchName(node: ShownNode): string {
  return 'sourceName' in node ? `${node.sourceName}.${node.name}` : versionedName(node);
}

/** As dbt's manifest has it. */
function dataOf(manifest: Manifest, node: ShownNode, database: string): DataMap {
  const resource = Object.values(manifest.resources ?? {}).find((section) => own(section, node.id));
  return own(resource, node.id) ?? nodeData(node, databaseOf(manifest, node, database));
}

/** As in dbt, a key that the node lacks is left out, and so is a nested one that is null. */
function withKeys(data: DataMap, keys: readonly string[]): DataMap {
  const entries = keys.flatMap((key) => {
    const value = key.split('.').reduce<Data | undefined>((outer, step) => own(mapOf(outer), step), data);
    return value === undefined || (value === null && key.includes('.')) ? [] : [[key, value]];
  });
  return Object.fromEntries(entries);
}

/** From the profile if that says it, so that a list needs no connection. */
async function nameOfDatabase(invocation: Invocation): Promise<string> {
  const named = invocation.namesDatabase() ? undefined : (await invocation.profile())?.database;
  return named ?? databaseName(await invocation.database());
}
