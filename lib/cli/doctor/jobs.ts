import { jobFaults } from '../../cdk/checks/jobs.js';
import type { Manifest } from '../../project/manifest.js';
import type { Finding } from './finding.js';

/** Only a deployment runs jobs, so what synth would refuse is no error here. */
export function checkJobs(manifest: Manifest): Finding[] {
  return jobFaults(manifest).map(({ name, fault }) => ({
    status: 'warn',
    subject: `job ${name}`,
    message: 'It cannot be deployed.',
    fix: fault,
  }));
}
