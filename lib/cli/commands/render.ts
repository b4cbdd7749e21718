import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import type { NodeHost } from '../../engine/render-host.js';
import { runOperation } from '../../project/operations.js';
import { renderNode } from '../../project/render.js';
import { hostOutsideRun } from '../../run/host-outside-run.js';
import { type CommandSpec, command } from '../command.js';
import { parseMapping, selectionFlags, selectionOf, selectionOptions } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { ANNALS_FOLDER } from '../local-stores.js';
import { printable } from '../terminal.js';

import { selectedNodes } from './ls.js';

const COMPILED = join(ANNALS_FOLDER, 'compiled');

export const compileCommand: CommandSpec = command({
  usage: 'compile',
  summary: `Render the SQL of models, snapshots and tests into ${COMPILED}`,
  example: 'annals compile --select fct_income',
  flags: [...selectionFlags(), new Option('-f, --full-refresh', 'render incremental models as for their first run')],
  options: selectionOptions.extend({ fullRefresh: z.boolean().default(false) }),
  async run(invocation, _args, { fullRefresh, ...selection }) {
    const { root } = invocation;
    const { manifest } = await invocation.project();
    const host = await hostOf(invocation, 'compile', fullRefresh);
    const nodes: { name: string; kind: string; file: string; sql: string }[] = [];
    for (const node of selectedNodes(invocation, manifest, selection)) {
      if (node.kind !== 'model' && node.kind !== 'snapshot' && node.kind !== 'test') continue;
      const file = join(
        COMPILED,
        node.kind,
        `${encodeURIComponent(node.id.slice(node.kind.length + 1)).slice(-200)}.sql`,
      );
      const { sql } = await host.toSend(await renderNode(manifest, node, host));
      nodes.push({ name: node.name, kind: node.kind, file, sql });
    }
    for (const { file, sql } of nodes) {
      mkdirSync(dirname(join(root, file)), { recursive: true });
      writeFileSync(join(root, file), sql);
    }
    // As in dbt, a node that was asked for by its name is also shown.
    const shown = nodes
      .filter(({ name }) => selectionOf(selection).select.includes(name))
      .map(({ name, sql }) => `-- ${name}\n${sql.trim()}\n`);
    return {
      json: { nodes },
      text: printable([...shown, `Compiled ${nodes.length} of the project's nodes into ${COMPILED}.`].join('\n')),
    };
  },
});

export const operationCommand: CommandSpec = command({
  usage: 'run-operation <macro>',
  summary: 'Call a macro',
  example: 'annals run-operation grant_select --args "{role: reporter}"',
  flags: [new Option('--args <yaml>', "the macro's arguments, as a mapping")],
  options: z.object({ args: z.string().default('{}') }),
  async run(invocation, [macro = ''], { args }) {
    const { manifest } = await invocation.project();
    const output = await runOperation(
      manifest,
      macro,
      parseMapping(args, '--args'),
      await hostOf(invocation, 'run-operation'),
    );
    return { json: { status: 'success', output }, text: printable(output.trim()) };
  },
});

async function hostOf(invocation: Invocation, name: string, fullRefresh = false): Promise<NodeHost> {
  return hostOutsideRun(await invocation.project(), await invocation.database(), {
    command: name,
    at: await invocation.at(),
    fullRefresh,
    log: (message) => invocation.say(printable(message)),
  });
}
