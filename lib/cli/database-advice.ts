import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { AnnalsError } from '../errors.js';
import type { Invocation } from './invocation.js';
import { ANNALS_FOLDER, EMBEDDED_FOLDER } from './local-stores.js';

// Whoever forgets ANNALS_DB in a folder that has not used a server gets the embedded database, and with it errors
// that seem to have another cause.

const EMPTY_DATABASE_CODES = ['nothing_recorded', 'archive_ahead', 'unknown_table'];

const EMBEDDED_DATABASE_NOTE = `This used the embedded database in ${EMBEDDED_FOLDER}. For your own, pass --db, set ANNALS_DB, or add a profile.`;

/** The error, with a word on which database was used if that may be its cause. */
export async function withDatabaseAdvice(error: unknown, invocation: Invocation): Promise<unknown> {
  if (!(error instanceof AnnalsError)) return error;
  const advice = await adviceOn(error.code, invocation);
  if (advice) error.message += `\n${advice}`;
  return error;
}

/** After a node or a check failed. */
export async function adviseOnFailure(invocation: Invocation): Promise<void> {
  if (!(await invocation.usedEmbedded())) return;
  const project = await invocation.project().catch(() => undefined);
  if (Object.values(project?.manifest.nodes ?? {}).some(({ kind }) => kind === 'source')) {
    invocation.terminal.err(`${invocation.paint('dim', `note: ${EMBEDDED_DATABASE_NOTE}`)}\n`);
  }
}

async function adviceOn(code: string, invocation: Invocation): Promise<string | undefined> {
  if (await invocation.usedEmbedded()) return EMPTY_DATABASE_CODES.includes(code) ? EMBEDDED_DATABASE_NOTE : undefined;
  const { options, root } = invocation;
  const isOwnArchive = (options.archive ?? options.stack) === undefined;
  return code === 'archive_ahead' && isOwnArchive && existsSync(join(root, EMBEDDED_FOLDER))
    ? `The archive may be that of the embedded database, which was used here. If that was a trial, do not restore it: move ${ANNALS_FOLDER} aside.`
    : undefined;
}
