import { describeReached, suspectCopy } from '../../history/home.js';
import { findScopeIfLedger } from '../../ledger/scopes.js';
import { scopeNameOf } from '../../run/open-session.js';
import type { DoctorTarget, Finding } from './finding.js';

/** Every run in a suspected copy fails, until it is declared. */
export async function checkHome({ project, database }: DoctorTarget): Promise<Finding[]> {
  if (project.manifest.target.isDisposable) return [];
  const scope = await findScopeIfLedger(database, scopeNameOf(project));
  const suspected = scope && suspectCopy(scope, await describeReached(database));
  if (!suspected) return [];
  const [message = '', ...commands] = suspected.message.split('\n');
  return [{ status: 'error', subject: 'database', message, fix: commands.join('\n') }];
}
