import { resolve } from 'node:path';
import { AnnalsError, messageOf, UsageError } from '../../errors.js';
import { isMissingFile, readPlace } from '../../stores/objects/read-place.js';
import { s3ObjectAt } from '../../stores/objects/s3-object.js';
import { type ArtifactFile, type DbtBuild, parseDbtBuild } from './artifacts.js';

const MOST_MIB = 256;

/** Where dbt writes its results, given where it writes its manifest. */
export function resultsBeside(manifest: string): string {
  return manifest.replace(/[^/\\]*$/, 'run_results.json');
}

/** `place` is a path from `folder`, or `s3://bucket/key`. */
export async function readDbtBuild(place: string, folder: string, mostMib = MOST_MIB): Promise<DbtBuild> {
  const manifest = await readArtifact(place, folder, mostMib);
  if (!manifest) {
    throw new UsageError('no_manifest', "There is no such file. Run dbt build first, or name dbt's manifest.json.", {
      location: { file: place },
    });
  }
  return parseDbtBuild(manifest, await readArtifact(resultsBeside(place), folder, mostMib));
}

async function readArtifact(file: string, folder: string, mostMib: number): Promise<ArtifactFile | undefined> {
  const location = { file };
  try {
    const bytes = await readPlace(s3ObjectAt(file) ?? resolve(folder, file), mostMib * 2 ** 20);
    if (bytes) return { file, bytes };
    throw new UsageError('file_too_large', `The file is over the limit of ${mostMib} MiB.`, { location });
  } catch (error) {
    if (error instanceof AnnalsError) throw error;
    if (isMissingFile(error)) return undefined;
    throw new UsageError('unreadable_file', `The file cannot be read: ${messageOf(error)}`, { location });
  }
}
