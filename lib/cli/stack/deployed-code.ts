import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { GetFunctionCommand, type LambdaClient } from '@aws-sdk/client-lambda';
import { strFromU8, unzipSync } from 'fflate';
import { MANIFEST_FILE, PROJECT_FOLDER } from '../../aws/asset-layout.js';
import { AnnalsError } from '../../errors.js';
import type { Manifest } from '../../project/manifest.js';
import { parseManifest } from '../../project/parse-manifest.js';
import { explainAws, reasonOf } from './aws-errors.js';

export interface DeployedCode {
  readonly manifest: Manifest;
  /** The files of the ledger's migrations that the deployed release knows. */
  readonly migrations: readonly string[];
  writeDataFiles(folder: string): void;
}

const DOWNLOAD_MS = 300_000;

/** The project as synth parsed it. A checkout may be behind or ahead of it, or be parsed with other vars. */
export async function downloadCode(lambda: LambdaClient, FunctionName: string): Promise<DeployedCode> {
  const { Code } = await lambda
    .send(new GetFunctionCommand({ FunctionName }))
    .catch(explainAws('lambda:GetFunction', `the function ${FunctionName}`));
  const files = await unzipFrom(Code?.Location ?? '').catch((cause) => {
    throw new AnnalsError(
      'aws_failed',
      `The code of ${FunctionName} could not be read: ${reasonOf(cause)}. Try again.`,
      { cause },
    );
  });
  const under = (folder: string): [string, Uint8Array][] =>
    Object.entries(files).filter(([path]) => path.startsWith(`${folder}/`) && !path.endsWith('/'));
  return {
    manifest: parseManifest(strFromU8(files[MANIFEST_FILE] ?? new Uint8Array())),
    migrations: under('migrations').map(([path]) => basename(path)),
    writeDataFiles(folder) {
      for (const [path, content] of under(PROJECT_FOLDER)) {
        // Rooted first, so that no name leads out of the folder.
        const file = join(folder, join('/', path.slice(PROJECT_FOLDER.length)));
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, content);
      }
    },
  };
}

async function unzipFrom(url: string): Promise<Record<string, Uint8Array>> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return unzipSync(new Uint8Array(await response.arrayBuffer()));
}
