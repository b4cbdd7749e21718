import type { Manifest } from '../../project/manifest.js';
import { faultyNodes } from '../../project/node-fault.js';
import { replayObstacles } from '../../reports/replay/obstacles.js';
import { declaredReports } from '../../reports/report-table.js';
import { type Finding, okFinding } from './finding.js';

const READS_THE_CLOCK = /run_started_at|current_(date|timestamp)|\bnow\s*\(/i;

/** An incremental model that only appends, or stamps its rows with the clock, holds what a rebuild cannot give back. */
export function checkAppendOnly({ nodes }: Manifest): Finding[] {
  return Object.values(nodes).flatMap((node): Finding[] => {
    if (node.kind !== 'model' || node.materialized !== 'incremental' || node.fullRefresh === false) return [];
    const { strategy, uniqueKey } = node.incremental;
    const appends = strategy === 'append' || uniqueKey.length === 0;
    if (!appends && !READS_THE_CLOCK.test(node.template.text)) return [];
    return [
      {
        status: 'warn',
        subject: `model ${node.name}`,
        message: `It ${appends ? 'only appends' : 'dates its rows by the clock'}, so --full-refresh would lose whatever its source no longer has.`,
        fix: `If it is history, set full_refresh: false in ${node.path}. It is then protected and archived.`,
      },
    ];
  });
}

export function checkNodes(manifest: Manifest): Finding[] {
  return faultyNodes(manifest).map(({ kind, name, fault }) => ({
    status: 'error',
    subject: `${kind} ${name}`,
    message: `It fails in each run that selects it. ${fault.message}`,
    fix: null,
  }));
}

export function checkReplay(manifest: Manifest): Finding[] {
  if (manifest.isOutline) return [];
  return declaredReports(manifest).flatMap((report): Finding[] => {
    const subject = `report ${report.name}`;
    const obstacles = replayObstacles(manifest, report);
    const inputs = report.track ? 'snapshots, seeds and tracked inputs' : 'snapshots and seeds';
    if (obstacles.length === 0) return [okFinding(subject, `Its refs lead only to ${inputs}, as replay needs.`)];
    return obstacles.map(({ message, fix }) => ({
      status: 'warn',
      subject,
      message: `It cannot be replayed exactly. ${message}`,
      fix,
    }));
  });
}
