import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { basename, dirname, join as joinPath } from 'node:path';
import { AnnalsError, messageOf, UsageError } from '../../errors.js';

/** Fills a folder beside the one asked for, and then gives it that name. */
export async function inNewFolder<T>(
  { folder, signal }: { readonly folder: string; readonly signal: AbortSignal },
  fill: (folder: string) => Promise<T>,
): Promise<T> {
  const unfinished = joinPath(dirname(folder), `.${basename(folder)}-${randomUUID().slice(0, 8)}.unfinished`);
  try {
    const present = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (present?.length) {
      throw new UsageError('folder_taken', `${folder} is not empty, and evidence never overwrites. Name a new folder.`);
    }
    await mkdir(unfinished, { recursive: true });
    try {
      const result = await fill(unfinished);
      refuseIfInterrupted(signal);
      if (present) await rmdir(folder);
      await rename(unfinished, folder);
      return result;
    } finally {
      await rm(unfinished, { recursive: true, force: true });
    }
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new UsageError('folder_unusable', `${folder} cannot be written (${messageOf(error)}). Name another folder.`);
  }
}

export function refuseIfInterrupted(signal: AbortSignal): void {
  if (signal.aborted) throw new AnnalsError('interrupted', 'Interrupted. No evidence was written.');
}
