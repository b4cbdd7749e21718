import { z } from 'zod';
import { counted } from '../../files/text/counted.js';
import { faultyNodes } from '../../project/node-fault.js';
import { checkProjectWarnings } from '../../project/warnings.js';
import { type CommandSpec, command } from '../command.js';
import { threadsFlag } from '../flags.js';

export const parseCommand: CommandSpec = command({
  usage: 'parse',
  summary: 'Read the project and report its faults, without a database',
  details: `
    It exits with 2 on a fault that would stop every run, and only warns of a node that would fail alone. It writes no
    manifest.json.`,
  example: 'annals parse --warn-error',
  flags: [threadsFlag().hideHelp()],
  options: z.object({}),
  async run(invocation) {
    const { manifest } = await invocation.project();
    const notices = checkProjectWarnings(manifest);
    for (const notice of notices) invocation.say(invocation.paint('dim', `note: ${notice}`));
    const faults = faultyNodes(manifest).map(({ id, name, fault }) => ({ id, name, ...fault }));
    for (const { name, message } of faults) invocation.warn(`${name} will fail when it is selected. ${message}`);

    const counts: Record<string, number> = {};
    for (const { kind } of Object.values(manifest.nodes)) counts[kind] = (counts[kind] ?? 0) + 1;
    const found = Object.entries(counts).map(([kind, count]) =>
      kind === 'approvals'
        ? counted(count, 'view of approvals', 'views of approvals')
        : counted(count, kind.replace('_', ' ')),
    );
    return {
      json: { status: 'success', counts, notices, faults },
      text: `${manifest.project} has ${found.join(', ') || 'no nodes'}.`,
    };
  },
});
