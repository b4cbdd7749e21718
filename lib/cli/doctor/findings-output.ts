import type { Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';
import type { Finding } from './finding.js';

const COLORS = { ok: 'green', warn: 'yellow', error: 'red' } as const;

export function findingsOutput({ paint }: Invocation, findings: readonly Finding[]): Output {
  const lines = findings.map(({ status, subject, message, fix }) => {
    const advice = fix === null ? '' : `\n${fix.replace(/^(?=.)/gm, ' '.repeat(6))}\n`;
    return `${paint(COLORS[status], status.padEnd(5))} ${printable(`${subject}: ${message}${advice}`)}`;
  });
  return { json: { findings }, text: lines.join('\n'), failed: findings.some(({ status }) => status === 'error') };
}
