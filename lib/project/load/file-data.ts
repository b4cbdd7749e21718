import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../files/text/hash.js';
import type { DataMap } from '../data.js';
import type { Draft } from './drafts.js';
import type { Loader } from './loader.js';

/** dbt gives a larger seed its path for a checksum. */
const MOST_HASHED_BYTES = 1024 * 1024;

/** The `checksum` of a node that is not the whole of one SQL file. */
export function fileData({ files }: Loader, { kind, location: { file } }: Draft): DataMap {
  if (kind !== 'seed' && !(kind === 'snapshot' && file.endsWith('.sql'))) return {};
  const path = join(files.root, file);
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? Number.POSITIVE_INFINITY;
  if (size > MOST_HASHED_BYTES) return { checksum: { name: 'path', checksum: file } };
  return { checksum: { name: 'sha256', checksum: sha256(readFileSync(path, 'utf8').trim()) } };
}
