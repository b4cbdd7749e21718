import { resolve } from 'node:path';
import { AnnalsError, messageOf, UsageError } from '../../errors.js';
import { isMissingFile, readPlace, s3ObjectAt } from '../../stores/objects/read-place.js';
import { type ArtifactFile, type DbtBuild, parseDbtBuild } from './artifacts.js';

const MOST_MIB = 256;

/** Where dbt writes its results, given where it writes its manifest. */
export function resultsBeside(manifest: string): string {
  return manifest.replace(/[^/\\]*$/, 'run_results.json');
}

/** `place` is a path from `folder`, or `s3://bucket/key`. */
export async function readDbtBuild(place: string, folder: string): Promise<DbtBuild> {
  const manifest = await readArtifact(place, folder);
  if (!manifest) {
    throw new UsageError('no_manifest', "There is no such file. Run dbt build first, or name dbt's manifest.json.", {
      location: { file: place },
    });
  }
  return parseDbtBuild(manifest, await readArtifact(resultsBeside(place), folder));
}

async function readArtifact(file: string, folder: string): Promise<ArtifactFile | undefined> {
  const location = { file };
  try {
    const bytes = await readPlace(s3ObjectAt(file) ?? resolve(folder, file), MOST_MIB * 2 ** 20);
    if (bytes) return { file, bytes };
    throw new UsageError('file_too_large', `The file is over the limit of ${MOST_MIB} MiB.`, { location });
  } catch (error) {
    if (error instanceof AnnalsError) throw error;
    if (isMissingFile(error)) return undefined;
    throw new UsageError('unreadable_file', `The file cannot be read: ${messageOf(error)}`, { location });
  }
}
