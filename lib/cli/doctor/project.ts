import { messageOf } from '../../errors.js';
import { isBuiltByDbt } from '../../ledger/runs.js';
import { canReadRuns } from '../../ledger/zones.js';
import { ProjectFiles } from '../../project/load/files.js';
import { scopeNameOf } from '../../run/open-session.js';
import type { DoctorTarget, Finding } from './finding.js';

const NOT_NEEDED = 'annals record and the commands that read history do not need that.';

/** Why annals cannot run the project itself. That is no fault while dbt builds it. */
export async function checkParse(target: DoctorTarget, fault: unknown): Promise<Finding[]> {
  const isRecorded =
    (await lastRunRecorded(target)) ?? new ProjectFiles(target.project.root).isFile('target/manifest.json');
  return [
    {
      status: isRecorded ? 'warn' : 'error',
      subject: 'project',
      message: `annals cannot build this project itself. ${messageOf(fault)}`,
      fix: isRecorded ? NOT_NEEDED : 'Mend that, or let dbt build it and then run: annals record',
    },
  ];
}

/** A node that annals cannot run is no fault either while dbt builds the project. */
export async function asWarningsWhileDbtBuilds(
  target: DoctorTarget,
  findings: readonly Finding[],
): Promise<readonly Finding[]> {
  if (findings.length === 0 || !(await lastRunRecorded(target))) return findings;
  return findings.map((finding) => ({ ...finding, status: 'warn', fix: NOT_NEEDED }));
}

async function lastRunRecorded({ project, database }: DoctorTarget): Promise<boolean | undefined> {
  return (await canReadRuns(database)) ? isBuiltByDbt(database, scopeNameOf(project)) : undefined;
}
