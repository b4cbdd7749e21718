import { resolve } from 'node:path';
import { UsageError } from '../../errors.js';
import type { Archive } from './archive.js';
import { folderArchive } from './folder-archive.js';

const S3_PLACE = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:\/(.*))?$/;
const URL_LIKE = /^([a-z][a-z0-9+.-]+:\/|s3:|arn:)/i;

/** `place` is a folder, relative to `cwd`, or `s3://bucket/prefix`. Nothing is touched yet. */
export async function openArchive(place: string, cwd: string): Promise<Archive> {
  const [, bucket, prefix] = S3_PLACE.exec(place) ?? [];
  if (bucket && !/(^|\/)\.\.?(\/|$)/.test(prefix ?? '')) {
    return (await import('./s3-archive.js')).s3Archive({ bucket, prefix });
  }
  if (place.trim() === '' || URL_LIKE.test(place)) {
    throw new UsageError('bad_usage', `An archive is a folder or s3://bucket/prefix, not "${place}".`);
  }
  return folderArchive(resolve(cwd, place));
}
