import { readFile, stat } from 'node:fs/promises';
import { hasErrorName, systemErrorCode } from '../../errors.js';
import type { S3Object } from './s3-object.js';

/** The bytes at a path or in S3. Nothing if there are too many. */
export async function readPlace(place: string | S3Object, mostBytes: number): Promise<Uint8Array | undefined> {
  if (typeof place === 'string') return (await stat(place)).size > mostBytes ? undefined : readFile(place);
  const [{ GetObjectCommand }, { defaultClient }] = await Promise.all([
    import('@aws-sdk/client-s3'),
    import('./s3-archive.js'),
  ]);
  const client = defaultClient();
  try {
    const { Body, ContentLength = 0 } = await client.send(
      new GetObjectCommand({ Bucket: place.bucket, Key: place.key }),
    );
    return ContentLength > mostBytes ? undefined : await Body?.transformToByteArray();
  } finally {
    client.destroy();
  }
}

export function isMissingFile(error: unknown): boolean {
  return systemErrorCode(error) === 'ENOENT' || hasErrorName(error, 'NoSuchKey') || hasErrorName(error, 'NoSuchBucket');
}
