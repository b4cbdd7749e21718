import { mkdir, writeFile } from 'node:fs/promises';
import { unescape as percentDecoded } from 'node:querystring';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { extract } from 'tar';
import { AnnalsError, messageOf } from '../../errors.js';
import { type Declaration, labelOf, withoutLogins } from './declarations.js';

const MAX_BYTES = 256 * 1024 * 1024;
const MAX_FILES = 50_000;
const TIMEOUT_MS = 300_000;
const ATTEMPTS = 3;
const GZIP_FIRST_BYTE = 0x1f;

export function fetchFailure(declaration: Declaration, reason: string): AnnalsError {
  const message = `${labelOf(declaration)} cannot be installed: ${withoutLogins(reason).replace(/\.$/, '')}.`;
  return new AnnalsError('package_unavailable', message, { location: declaration.location });
}

/** The body, or undefined for 404. A broken connection or a server error is tried again. */
export async function download(address: string, declaration: Declaration): Promise<Buffer | undefined> {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw fetchFailure(declaration, 'its address is not an http or https URL');
  const login = Buffer.from(percentDecoded(`${url.username}:${url.password}`)).toString('base64');
  const headers: Record<string, string> = url.username ? { authorization: `Basic ${login}` } : {};
  Object.assign(url, { username: '', password: '' });
  let reason = '';
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    await sleep(attempt * 200);
    try {
      const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (response.ok) return await readBody(response, declaration);
      await response.body?.cancel();
      if (response.status === 404) return undefined;
      reason = `${url.host} answered with status ${response.status}`;
      if (response.status < 500 && response.status !== 429) break;
    } catch (error) {
      if (error instanceof AnnalsError) throw error;
      reason = `${url.host} cannot be reached (${messageOf((error as Error).cause ?? error)})`;
    }
  }
  throw fetchFailure(declaration, reason);
}

async function readBody(response: Response, declaration: Declaration): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_BYTES) throw fetchFailure(declaration, 'it is over the limit of 256 MiB');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Unpacks files and folders only: a link could lead out of `folder`. */
export async function downloadArchive(address: string, folder: string, declaration: Declaration): Promise<void> {
  const body = await download(address, declaration);
  if (!body) throw fetchFailure(declaration, 'its archive was not found (status 404)');
  let files = 0;
  let size = 0;
  const isOverLimit = (): boolean => files > MAX_FILES || size > MAX_BYTES;
  try {
    const archive = body[0] === GZIP_FIRST_BYTE ? await promisify(gunzip)(body, { maxOutputLength: MAX_BYTES }) : body;
    await mkdir(folder);
    await writeFile(`${folder}.tar`, archive);
    await extract({
      file: `${folder}.tar`,
      cwd: folder,
      strict: true,
      preserveOwner: false,
      filter: (_, entry) => {
        size += entry.size;
        files++;
        return !isOverLimit() && 'type' in entry && ['File', 'OldFile', 'Directory'].includes(entry.type);
      },
    });
  } catch (error) {
    throw fetchFailure(declaration, `its archive cannot be unpacked (${messageOf(error)})`);
  }
  if (isOverLimit()) throw fetchFailure(declaration, 'it is over the limit of 50,000 files or 256 MiB');
}
