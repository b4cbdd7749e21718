import { messageOf } from '../../errors.js';
import { isBuiltByDbt } from '../../ledger/runs.js';
import { canReadRuns } from '../../ledger/zones.js';
import { ProjectFiles } from '../../project/load/files.js';
import { scopeNameOf } from '../../run/open-session.js';
import type { DoctorTarget, Finding } from './finding.js';

/** Why annals cannot run the project itself. That is no fault while dbt builds it. */
export async function checkParse({ project, database }: DoctorTarget, fault: unknown): Promise<Finding[]> {
  const byLedger = (await canReadRuns(database)) ? await isBuiltByDbt(database, scopeNameOf(project)) : undefined;
  const isRecorded = byLedger ?? new ProjectFiles(project.root).isFile('target/manifest.json');
  return [
    {
      status: isRecorded ? 'warn' : 'error',
      subject: 'project',
      message: `annals cannot build this project itself. ${messageOf(fault)}`,
      fix: isRecorded
        ? 'annals record and the commands that read history do not need that.'
        : 'Mend that, or let dbt build it and then run: annals record',
    },
  ];
}
