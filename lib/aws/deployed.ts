import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDataApi } from '../database/data-api/database.js';
import type { Database } from '../database/database.js';
import type { Project } from '../project/manifest.js';
import { parseManifest } from '../project/parse-manifest.js';
import { MANIFEST_FILE, PROJECT_FOLDER } from './asset-layout.js';
import type { StoresEnvironment } from './environment.js';

/** The project that synth put beside the bundle. Its messages link to the deployment's own console, if there is one. */
export function deployedProject(): Project {
  const manifest = parseManifest(readFileSync(join(import.meta.dirname, MANIFEST_FILE), 'utf8'));
  const consoleUrl = process.env.ANNALS_CONSOLE_URL ?? manifest.consoleUrl;
  return { root: join(import.meta.dirname, PROJECT_FOLDER), manifest: { ...manifest, consoleUrl } };
}

export function deployedDatabase(environment: StoresEnvironment): Database {
  return openDataApi({
    resourceArn: environment.ANNALS_CLUSTER_ARN,
    secretArn: environment.ANNALS_SECRET_ARN,
    database: environment.ANNALS_DATABASE,
  });
}

/** Makes a value in the first invocation that needs it, where a failure is reported like any other. */
export function lazily<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => {
    made ??= make();
    return made;
  };
}
