import { GetObjectCommand } from '@aws-sdk/client-s3';
import { defaultClient } from './s3-archive.js';
import type { S3Object } from './s3-object.js';

/** Nothing if there are too many bytes. */
export async function readS3Object({ bucket, key }: S3Object, mostBytes: number): Promise<Uint8Array | undefined> {
  const client = defaultClient();
  try {
    const { Body, ContentLength = 0 } = await client.send(new GetObjectCommand({ Bucket: bucket, Key: key }));
    return ContentLength > mostBytes ? undefined : await Body?.transformToByteArray();
  } finally {
    client.destroy();
  }
}
