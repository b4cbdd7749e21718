import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Option } from 'commander';
import { z } from 'zod';
import { describeRelation } from '../../database/sql.js';
import { readProjectFile } from '../../project/load-project.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { renderNode, runOperation } from '../../project/render.js';
import type { RenderHost } from '../../project/rendering.js';
import { selectNodes } from '../../project/selection.js';
import { hostOutsideRun } from '../../run/run-context.js';
import { type CommandSpec, command } from '../command.js';
import { selectionFlags, selectionOf, selectionOptions } from '../flags.js';
import { type Invocation, parseMapping } from '../invocation.js';
import { printable } from '../terminal.js';

const COMPILED = join('.annals', 'compiled');

export const lsCommand: CommandSpec = command({
  usage: 'ls',
  summary: "List the project's nodes",
  example: 'annals ls --select +fct_income',
  flags: [...selectionFlags(), new Option('--resource-type <kinds...>', 'only these kinds, such as snapshot')],
  options: selectionOptions.extend({ resourceType: z.array(z.string()).optional() }),
  async run(invocation, _args, { resourceType, ...selection }) {
    const selected = selectedNodes(invocation, (await invocation.project()).manifest, selection);
    const nodes = selected
      .filter(({ kind }) => resourceType?.includes(kind) ?? true)
      .sort((left, right) => (left.id < right.id ? -1 : 1))
      .map(({ id, name, kind, path, tags, dependsOn, relation }) => ({
        id,
        name,
        kind,
        path,
        tags,
        dependsOn,
        relation: describeRelation(relation),
      }));
    return { json: { nodes }, text: printable(nodes.map(({ id }) => id).join('\n')) };
  },
});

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
      nodes.push({ name: node.name, kind: node.kind, file, sql: (await renderNode(manifest, node, host)).sql });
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

export const depsCommand: CommandSpec = command({
  usage: 'deps',
  summary: 'Install the packages of packages.yml',
  example: 'annals deps',
  flags: [new Option('--upgrade', 'choose the versions again, whatever package-lock.yml says')],
  options: z.object({ upgrade: z.boolean().default(false) }),
  async run(invocation, _args, { upgrade }) {
    const { root, terminal } = invocation;
    const { installPackages } = await import('../../project/packages/install.js');
    const { packagesInstallPath: installPath } = await readProjectFile(root, {
      env: terminal.env,
      vars: invocation.vars(),
    });
    const packages = await installPackages({
      root,
      installPath,
      upgrade,
      vars: invocation.vars(),
      env: terminal.env,
      log: (line) => invocation.say(printable(line)),
    });
    return { json: { status: 'success', packages }, text: '' };
  },
});

function selectedNodes(
  invocation: Invocation,
  manifest: Manifest,
  selection: z.infer<typeof selectionOptions>,
): ProjectNode[] {
  const { ids, warnings } = selectNodes(manifest, selectionOf(selection));
  for (const warning of warnings) invocation.warn(warning);
  return Object.values(manifest.nodes).filter(({ id }) => ids.has(id));
}

async function hostOf(invocation: Invocation, name: string, fullRefresh = false): Promise<RenderHost> {
  return hostOutsideRun(await invocation.project(), await invocation.database(), {
    command: name,
    at: await invocation.at(),
    fullRefresh,
    log: (message) => invocation.say(printable(message)),
  });
}
