import { Option } from 'commander';
import { z } from 'zod';
import { messageOf } from '../../errors.js';
import { runOperation } from '../../project/operations.js';
import { type CommandSpec, command, type Output } from '../command.js';
import { parseMapping } from '../flags.js';
import type { Invocation } from '../invocation.js';
import { writeOperationResult } from '../run-results/write.js';
import { templateHost } from '../template-host.js';
import { printable } from '../terminal.js';

export const operationCommand: CommandSpec = command({
  usage: 'run-operation <macro>',
  summary: 'Call a macro',
  details: `
    It prints what the macro renders and logs, and writes target/run_results.json. The macro's statements change the
    database, and there is no dry run.`,
  example: 'annals run-operation grant_select --args "{role: reporter}"',
  flags: [new Option('--args <yaml>', "the macro's arguments, as a mapping")],
  options: z.object({ args: z.string().default('{}') }),
  run: (invocation, [macro = ''], { args }) => performOperation(invocation, macro, args),
});

export async function performOperation(invocation: Invocation, macro: string, yaml: string): Promise<Output> {
  const { manifest } = await invocation.project();
  const args = parseMapping(yaml, '--args');
  const host = await templateHost(invocation, 'run-operation');
  const call = { id: host.runId, macro, args, startedAt: new Date().toISOString() };
  try {
    const output = await runOperation(manifest, macro, args, host);
    await writeOperationResult(invocation, call, undefined);
    return { json: { status: 'success', output }, text: printable(output.trim()) };
  } catch (error) {
    await writeOperationResult(invocation, call, messageOf(error));
    throw error;
  }
}
