import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import type { RenderableNode } from '../../project/context/run-contexts.js';
import { inlineNode, queryNode } from '../../project/query-node.js';
import { renderNode } from '../../project/render.js';
import { type CommandSpec, command } from '../command.js';
import { emptyFlags, queryFlags, queryOptions } from '../flags.js';
import { ANNALS_FOLDER } from '../local-stores.js';
import { isNamed, selectedNodes } from '../selected-nodes.js';
import { templateHost } from '../template-host.js';
import { printable } from '../terminal.js';

const COMPILED = join(ANNALS_FOLDER, 'compiled');

interface Compiled {
  readonly name: string;
  readonly kind: string;
  readonly file: string;
  readonly sql: string;
}

export const compileCommand: CommandSpec = command({
  usage: 'compile',
  summary: `Render the SQL of models, snapshots and tests into ${COMPILED}`,
  details: `
    It also prints the SQL of the nodes that you select by name. With --inline, it prints only that query and writes
    no file. --output json prints dbt's {node, compiled}. It writes no manifest.json.`,
  example: 'annals compile --select fct_income',
  flags: [...queryFlags(), ...emptyFlags()],
  options: queryOptions.extend({ empty: z.boolean().default(false) }),
  async run(invocation, _args, { fullRefresh, empty, inline, output, ...selection }) {
    const { root } = invocation;
    const { manifest } = await invocation.project();
    const host = await templateHost(invocation, 'compile', { fullRefresh, empty });
    const sqlOf = async (node: RenderableNode): Promise<string> =>
      (await host.toSend(await renderNode(manifest, node, host))).sql;
    if (inline !== undefined) {
      const json = { compiled: await sqlOf(inlineNode(manifest, inline)) };
      return { json, text: printable(output === 'json' ? JSON.stringify(json, null, 2) : json.compiled) };
    }

    const nodes: Compiled[] = [];
    const add = async (kind: string, node: RenderableNode): Promise<void> => {
      const file = join(COMPILED, kind, `${encodeURIComponent(node.id.slice(kind.length + 1)).slice(-200)}.sql`);
      nodes.push({ name: node.name, kind, file, sql: await sqlOf(node) });
    };
    const selected = selectedNodes(invocation, manifest, selection);
    for (const node of selected.nodes) {
      if (node.kind === 'model' || node.kind === 'snapshot' || node.kind === 'test') await add(node.kind, node);
    }
    for (const node of selected.unbuilt) {
      if (node.template) await add(node.kind, queryNode(manifest, node, node.template));
    }
    for (const { file, sql } of nodes) {
      mkdirSync(dirname(join(root, file)), { recursive: true });
      writeFileSync(join(root, file), sql);
    }
    // As in dbt, a node that was asked for by its name is also shown.
    const shown = nodes.filter((node) => isNamed(node, selection));
    const lines =
      output === 'json'
        ? shown.map(({ name, sql }) => JSON.stringify({ node: name, compiled: sql }, null, 2))
        : [
            ...shown.map(({ name, sql }) => `-- ${name}\n${sql.trim()}\n`),
            `Compiled ${nodes.length} of the project's nodes into ${COMPILED}.`,
          ];
    return { json: { nodes }, text: printable(lines.join('\n')) };
  },
});
