/** The JSON files that dbt leaves in `target/`, for the tools that read them. */
import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../errors.js';
import { DBT_VERSION } from '../project/context/template-context.js';
import type { DataMap } from '../project/data.js';
import type { Manifest } from '../project/manifest.js';
import type { Invocation } from './invocation.js';

/** As in dbt, `--target-path` is relative to the project's folder. */
export async function targetFile(invocation: Invocation, name: string): Promise<string> {
  const { root, options } = invocation;
  const ofProject = async (): Promise<string> =>
    invocation.stack() ? 'target' : (await invocation.projectFile()).targetPath;
  return resolve(root, options.targetPath ?? (await ofProject()), name);
}

/** A run on a stack needs no project's folder, and leaves nothing in any other. */
export function wantsTargetFiles({ options, root }: Invocation): boolean {
  return options.writeJson !== false && (options.targetPath !== undefined || existsSync(join(root, 'dbt_project.yml')));
}

/** So that no tool takes an earlier run's results for those of one that never ended. */
export async function removeTargetFile(path: string): Promise<void> {
  // Where it cannot be removed it cannot be written, which is reported.
  await rm(path, { force: true }).catch(() => undefined);
}

/** The work is done whatever happens here, so a failure only warns. */
export async function writeTargetFile(
  invocation: Invocation,
  path: string,
  document: () => Promise<unknown>,
): Promise<void> {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    const text = JSON.stringify(await document());
    await mkdir(dirname(path), { recursive: true });
    await writeFile(draft, text);
    await rename(draft, path);
  } catch (error) {
    await Promise.allSettled([draft, path].map((file) => rm(file, { force: true })));
    invocation.warn(`${path} was not written: ${messageOf(error)}\nPass another --target-path, or --no-write-json.`);
  }
}

export function metadataOf(schemaUrl: string, manifest: Manifest, run: { id: string; startedAt: string }): DataMap {
  return {
    dbt_schema_version: schemaUrl,
    dbt_version: DBT_VERSION,
    generated_at: new Date().toISOString().replace('Z', '000Z'),
    invocation_id: run.id,
    invocation_started_at: run.startedAt,
    env: manifest.metadataEnv ?? {},
  };
}
