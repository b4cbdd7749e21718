import type { Database } from '../database/database.js';
import { UsageError } from '../errors.js';
import { own } from '../project/data.js';
import { withUnusableManifest } from '../project/dbt/as-project.js';
import { readDbtBuild } from '../project/dbt/read-build.js';
import type { Project } from '../project/manifest.js';
import { projectOfBuild, reportsToRecord } from '../run/record-run.js';

/** The function has 1,024 MB, and a parsed manifest takes several times its size. */
const MOST_MIB = 100;

/** What a job with `command: record` runs. A manifest that cannot be used fails the run, so that its alarm goes off. */
export async function projectOfRecordJob(deployed: Project, name: string, database: Database): Promise<Project> {
  const { manifest: place = '', select, exclude } = own(deployed.manifest.jobs, name) ?? {};
  const reports = reportsToRecord(deployed, { select, exclude });
  try {
    return await projectOfBuild(reports, await readDbtBuild(place, deployed.root, MOST_MIB), database);
  } catch (error) {
    if (error instanceof UsageError) return withUnusableManifest(reports, place, error);
    throw error;
  }
}
