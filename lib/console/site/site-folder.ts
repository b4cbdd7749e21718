import { mkdir, mkdtemp, readdir, readFile, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { AnnalsError, messageOf, UsageError } from '../../errors.js';
import { INDEX_FILE } from './file-names.js';

const MARKER = '.annals-site.json';
const STAGING = '.annals-site-staging-';

/** Only plain page names, so that an edited list cannot point at anything else. */
const markerSchema = z.object({ format: z.literal(1), pages: z.array(z.string().regex(/^[a-z0-9_-]+\.html$/)) });

interface FolderState {
  readonly exists: boolean;
  /** The pages that the marker lists. */
  readonly ours: readonly string[];
  readonly others: readonly string[];
  /** What a killed process left. */
  readonly leftovers: readonly string[];
}

/** Refuses any folder but a new one, an empty one, and one that holds a site. */
export async function inspectFolder(folder: string): Promise<FolderState> {
  const names = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return undefined;
    throw refusal(error.code === 'ENOTDIR' ? `${folder} is not a folder` : `${folder} cannot be read (${error.code})`);
  });
  const leftovers = names?.filter((name) => name.startsWith(STAGING)) ?? [];
  const present = names?.filter((name) => !leftovers.includes(name)) ?? [];
  if (present.length > 0 && !present.includes(MARKER)) throw refusal(`${folder} holds files that annals did not write`);
  const ours = present.length > 0 ? await readMarker(join(folder, MARKER)) : [];
  const listed = new Set(ours);
  return { exists: names !== undefined, ours, others: present.filter((name) => !listed.has(name)), leftovers };
}

/**
 * Writes every page aside before it moves any into place, so a failed write leaves the old site as it was. It then
 * removes its own stale pages. Files that others added stay.
 */
export async function publish(
  folder: string,
  pages: ReadonlyMap<string, () => string>,
): Promise<{ bytes: number; removed: number }> {
  const { exists, ours, others, leftovers } = await inspectFolder(folder);
  const taken = others.find((name) => pages.has(name.toLowerCase()));
  if (taken) throw refusal(`${join(folder, taken)} is in the way of a page, and annals did not write it`);
  const names = [...pages.keys()].sort((one, other) => Number(one === INDEX_FILE) - Number(other === INDEX_FILE));
  const stale = ours.filter((name) => !pages.has(name));

  let staging: string | undefined;
  try {
    await mkdir(folder, { recursive: true });
    for (const name of leftovers) await rm(join(folder, name), { recursive: true, force: true });
    staging = await mkdtemp(join(folder, STAGING));
    let bytes = 0;
    for (const [name, document] of pages) {
      const content = Buffer.from(document());
      bytes += content.length;
      await writeFile(join(staging, name), content);
    }
    // The marker lists old and new pages alike until the old are gone, so that a kill orphans none.
    await putMarker(staging, folder, [...names, ...stale]);
    for (const name of names) await rename(join(staging, name), join(folder, name));
    for (const name of stale) await rm(join(folder, name), { force: true });
    await putMarker(staging, folder, names);
    await rmdir(staging);
    return { bytes, removed: stale.length };
  } catch (error) {
    if (staging) await rm(staging, { recursive: true, force: true });
    if (!exists) await rmdir(folder).catch(() => undefined);
    const message = `The site could not be written to ${folder}: ${messageOf(error)}. Mend that, or name another folder with --out.`;
    throw new AnnalsError('site_not_written', message, { cause: error });
  }
}

async function readMarker(file: string): Promise<string[]> {
  try {
    return markerSchema.parse(JSON.parse(await readFile(file, 'utf8'))).pages;
  } catch {
    throw refusal(`${file} is damaged or from a later release, so annals cannot tell which pages are its own`);
  }
}

async function putMarker(staging: string, folder: string, pages: readonly string[]): Promise<void> {
  await writeFile(join(staging, MARKER), `${JSON.stringify({ format: 1, pages }, null, 2)}\n`);
  await rename(join(staging, MARKER), join(folder, MARKER));
}

function refusal(problem: string): UsageError {
  return new UsageError('folder_taken', `${problem}. Nothing was changed. Name a new or empty folder with --out.`);
}
