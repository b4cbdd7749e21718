import { resolve } from 'node:path';
import { UsageError } from '../../errors.js';
import type { Archive } from './archive.js';
import { ARCHIVE_PLACES, isArchivePlace, placeInS3 } from './archive-place.js';
import { folderArchive } from './folder-archive.js';
import { NO_ARCHIVE, noArchive } from './no-archive.js';

/** `place` is a folder, relative to `cwd`, or `s3://bucket/prefix`, or `none`. Nothing is touched yet. */
export async function openArchive(place: string, cwd: string): Promise<Archive> {
  if (!isArchivePlace(place)) throw new UsageError('bad_usage', `An archive is ${ARCHIVE_PLACES}, not "${place}".`);
  if (place === NO_ARCHIVE) return noArchive;
  const inS3 = placeInS3(place);
  return inS3 ? (await import('./s3-archive.js')).s3Archive(inS3) : folderArchive(resolve(cwd, place));
}
