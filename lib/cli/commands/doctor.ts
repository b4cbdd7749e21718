import { replayObstacles } from '../../history/reports/obstacles.js';
import { declaredReports } from '../../history/reports/report-table.js';
import { command, noOptions } from '../command.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';

interface Finding {
  /** Only `error` makes the command fail. */
  readonly status: 'ok' | 'warn' | 'error';
  readonly subject: string;
  readonly message: string;
  readonly fix: string | null;
}

/** By name, in the order in which they run. */
const CHECKS: Readonly<Record<string, (invocation: Invocation) => Promise<Finding[]>>> = { replay: checkReplay };

const COLORS = { ok: 'green', warn: 'yellow', error: 'red' } as const;

export const doctorCommand = command({
  usage: 'doctor',
  summary: 'Check the project, and say what to mend',
  example: 'annals doctor',
  options: noOptions,
  async run(invocation) {
    const findings: (Finding & { check: string })[] = [];
    for (const [check, look] of Object.entries(CHECKS)) {
      for (const finding of await look(invocation)) findings.push({ check, ...finding });
    }
    const lines = findings.map(({ status, subject, message, fix }) => {
      const advice = fix === null ? '' : `\n${fix.replace(/^(?=.)/gm, ' '.repeat(6))}\n`;
      return `${invocation.paint(COLORS[status], status.padEnd(5))} ${printable(`${subject}: ${message}${advice}`)}`;
    });
    const failed = findings.some(({ status }) => status === 'error');
    return { json: { findings }, text: lines.join('\n') || 'The project loads, and has no reports to check.', failed };
  },
});

async function checkReplay(invocation: Invocation): Promise<Finding[]> {
  const { manifest } = await invocation.project();
  return declaredReports(manifest).flatMap((report): Finding[] => {
    const subject = `report ${report.name}`;
    const obstacles = replayObstacles(manifest, report);
    if (obstacles.length === 0)
      return [
        { status: 'ok', subject, message: 'Its refs lead only to snapshots and seeds, as replay needs.', fix: null },
      ];
    return obstacles.map(({ message, fix }) => ({
      status: 'warn',
      subject,
      message: `It cannot be replayed exactly. ${message}`,
      fix,
    }));
  });
}
