import { otherDatabaseError } from '../../engine/other-database.js';
import { databaseName } from '../../run/run-context.js';
import type { DoctorTarget, Finding } from './finding.js';

/** A source of another database is no fault while nothing reads it. */
export async function checkDatabaseNames({ project: { manifest }, database }: DoctorTarget): Promise<Finding[]> {
  const connected = await databaseName(database);
  const messages = Object.values(manifest.nodes)
    .filter(({ kind }) => kind !== 'source')
    .flatMap((node) => otherDatabaseError(manifest, node, connected)?.message ?? []);
  return [...new Set(messages)].map((message) => ({ status: 'error', subject: 'database', message, fix: null }));
}
