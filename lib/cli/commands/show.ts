import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import type { Table } from '../../database/database.js';
import { previewQuery } from '../../engine/preview.js';
import { UsageError } from '../../errors.js';
import { readTable } from '../../files/table/read-table.js';
import { counted } from '../../files/text/counted.js';
import { rowsAsJson } from '../../project/context/result-table.js';
import type { RenderableNode } from '../../project/context/run-contexts.js';
import type { Manifest, SeedNode } from '../../project/manifest.js';
import { inlineNode, queryNode } from '../../project/query-node.js';
import { raiseWarnings } from '../../project/warnings.js';
import { type CommandSpec, command } from '../command.js';
import { queryFlags, queryOptions, selectionOf, type selectionOptions } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { isNamed, selectedNodes, versionedName } from '../selected-nodes.js';
import { formatTable } from '../table.js';
import { templateHost } from '../template-host.js';
import { printable } from '../terminal.js';

interface Preview {
  /** An inline query has none. */
  readonly name: string | undefined;
  readonly table: Table;
}

const options = queryOptions.extend({
  limit: z
    .string()
    .regex(/^-?\d{1,9}$/, 'must be a whole number, or -1 for all rows')
    .transform(Number)
    .default(5),
  quiet: z.boolean().default(false),
});

export const showCommand: CommandSpec = command({
  usage: 'show',
  summary: "Print the first rows of a node's query, and build nothing",
  details: `
    It needs --select or --inline. It shows the models, snapshots, tests, analyses and seeds that you select by name.
    With another selection, such as a tag, it shows all the selected nodes except tests. A seed is read from its file.

    A node's sql_header runs and its hooks do not. Anything that the query writes is rolled back. As in dbt, a query
    that ends in its own limit needs --limit -1.

    --output json prints dbt's {node, show}, with every digit of each number. --json prints {nodes: [{name, columns,
    rows}]}.`,
  example: `annals show --inline "select * from {{ ref('orders') }}" --limit 20`,
  flags: [...queryFlags(), new Option('--limit <n>', 'how many rows, or -1 for all (default: 5)')],
  options,
  async run(invocation, _args, { fullRefresh, inline, output, limit: most, quiet, ...selection }) {
    const { manifest, root } = await invocation.project();
    const nodes = inline === undefined ? nodesToShow(invocation, manifest, selection) : [inlineNode(manifest, inline)];
    const host = await templateHost(invocation, 'show', { fullRefresh });
    const limit = most < 0 ? undefined : most;
    const previews: Preview[] = [];
    for (const node of nodes) {
      const table =
        node.kind === 'seed' ? await seedRows(root, node, limit) : await previewQuery(node, host, host.context, limit);
      previews.push({ name: inline === undefined ? versionedName(node) : undefined, table });
    }
    const summaryOf = ({ name = 'inline_query', table: { columns, rows } }: Preview): unknown => ({
      name,
      columns: columns.map((column) => column.name),
      rows,
    });
    const texts = previews.map((preview) => (output === 'json' ? asJson(preview) : asText(preview, invocation, quiet)));
    return { json: { nodes: previews.map(summaryOf) }, text: texts.join('\n\n') };
  },
});

/** Those that the selection names. If it names none, as a tag does, all but the tests. */
function nodesToShow(
  invocation: Invocation,
  manifest: Manifest,
  selection: z.infer<typeof selectionOptions>,
): RenderableNode[] {
  if (selectionOf(selection).select.length === 0) {
    throw new UsageError('bad_usage', 'Say what to show, with --select or --inline.');
  }
  const { nodes, unbuilt } = selectedNodes(invocation, manifest, selection);
  const queries = [
    ...nodes.filter(
      (node) => node.kind === 'model' || node.kind === 'seed' || node.kind === 'snapshot' || node.kind === 'test',
    ),
    ...unbuilt.flatMap((node) => (node.template ? queryNode(manifest, node, node.template) : [])),
  ];
  const named = queries.filter((node) => isNamed(node, selection));
  const shown = named.length > 0 ? named : queries.filter(({ kind }) => kind !== 'test');
  if (shown.length === 0) {
    raiseWarnings(manifest, [{ name: 'NothingToDo', message: 'The selection holds nothing to show.' }]);
  }
  return shown;
}

/** As its file has them: the seed may not be loaded yet. */
async function seedRows(root: string, node: SeedNode, limit: number | undefined): Promise<Table> {
  const { header, rows } = await readTable(await readFile(join(root, node.path)), {
    ...node,
    file: node.path,
    use: 'seed',
  });
  return { columns: header.map((name) => ({ name, type: 'text' })), rows: rows.slice(0, limit) };
}

function asText({ name, table: { columns, rows } }: Preview, { paint }: Invocation, quiet: boolean): string {
  const header = columns.map((column) => column.name);
  const table = formatTable(header, rows, paint);
  if (quiet) return table;
  const heading = name === undefined ? 'Previewing inline node:' : `Previewing node '${printable(name)}':`;
  return [heading, table, paint('dim', counted(rows.length, 'row'))].join('\n');
}

/** dbt's document. */
function asJson({ name, table }: Preview): string {
  const node = name === undefined ? '' : `\n  "node": ${JSON.stringify(name)},`;
  const rows = rowsAsJson(table).map((row) => `\n    ${row}`);
  return `{${node}\n  "show": [${rows.join(',')}\n  ]\n}`;
}
