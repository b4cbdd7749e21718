import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { AnnalsError, messageOf } from '../../errors.js';
import { mostFileBytes } from '../../files/table/read-table.js';
import type { CsvFile } from '../../project/manifest.js';
import { s3ObjectOf } from '../../project/transfer.js';
import type { ActiveTransfer } from '../active-transfer.js';

const MOST_BYTES = mostFileBytes({ use: 'transfer' });

/** From the project folder, or from S3. */
export async function readBytes({ context, findings }: ActiveTransfer, file: CsvFile): Promise<Uint8Array> {
  const object = s3ObjectOf(file);
  const location = { file: file.label };
  findings.details.input = object
    ? { namespace: `s3://${object.bucket}`, name: object.key }
    : { namespace: 'file', name: file.label };
  try {
    const bytes = await (object ? readObject(object) : readLocal(join(context.project.root, file.label)));
    if (bytes) return bytes;
  } catch (error) {
    const code = error instanceof Error && ('code' in error ? error.code : error.name);
    if (code === 'ENOENT' || code === 'NoSuchKey' || code === 'NoSuchBucket') {
      throw new AnnalsError('missing_source', 'The file does not exist. Put it there, or correct "from".', {
        location,
      });
    }
    throw new AnnalsError('unreadable_file', `The file cannot be read: ${messageOf(error)}`, { location });
  }
  throw new AnnalsError('file_too_large', 'The file is over the limit of 64 MiB. Load it with COPY instead.', {
    location,
  });
}

async function readLocal(path: string): Promise<Uint8Array | undefined> {
  return (await stat(path)).size > MOST_BYTES ? undefined : readFile(path);
}

async function readObject({ bucket, key }: { bucket: string; key: string }): Promise<Uint8Array | undefined> {
  const [{ GetObjectCommand }, { defaultClient }] = await Promise.all([
    import('@aws-sdk/client-s3'),
    import('../../stores/objects/s3-archive.js'),
  ]);
  const client = defaultClient();
  try {
    const { Body, ContentLength = 0 } = await client.send(new GetObjectCommand({ Bucket: bucket, Key: key }));
    return ContentLength > MOST_BYTES ? undefined : await Body?.transformToByteArray();
  } finally {
    client.destroy();
  }
}
