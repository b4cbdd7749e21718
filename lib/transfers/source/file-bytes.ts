import { join } from 'node:path';
import { AnnalsError, messageOf } from '../../errors.js';
import { mostFileBytes } from '../../files/table/read-table.js';
import type { CsvFile } from '../../project/manifest.js';
import { s3ObjectOf } from '../../project/transfer.js';
import { isMissingFile, readPlace } from '../../stores/objects/read-place.js';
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
    const bytes = await readPlace(object ?? join(context.project.root, file.label), MOST_BYTES);
    if (bytes) return bytes;
  } catch (error) {
    if (isMissingFile(error)) {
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
