import { readFile, stat } from 'node:fs/promises';
import { hasErrorName, systemErrorCode } from '../../errors.js';
import type { S3Object } from './s3-object.js';

/** The bytes at a path or in S3. Nothing if there are too many. */
export async function readPlace(place: string | S3Object, mostBytes: number): Promise<Uint8Array | undefined> {
  if (typeof place === 'string') return (await stat(place)).size > mostBytes ? undefined : readFile(place);
  // The CLI starts faster without the SDK. A dynamic import of the SDK itself would put all of it into the bundles.
  const { readS3Object } = await import('./read-s3-object.js');
  return readS3Object(place, mostBytes);
}

export function isMissingFile(error: unknown): boolean {
  return systemErrorCode(error) === 'ENOENT' || hasErrorName(error, 'NoSuchKey') || hasErrorName(error, 'NoSuchBucket');
}
