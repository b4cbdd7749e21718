import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { z } from 'zod';
import { validate } from '../../files/validate.js';
import { fromPlain, toJson } from '../../jinja/index.js';
import type { SettingContext } from '../render-setting.js';
import { type Declaration, readYamlFile, toDeclarations } from './declarations.js';
import type { FetchedPackage } from './resolve.js';

export const LOCK_FILE = 'package-lock.yml';

const lockSchema = z.object({ packages: z.unknown().optional(), sha1_hash: z.unknown().optional() });

/** What dbt fills in for the keys that a declaration leaves out. They are part of its hash. */
const DEFAULTS: Readonly<Record<Declaration['kind'], object>> = {
  package: { install_prerelease: false },
  git: { revision: null, subdirectory: null, 'warn-unpinned': null },
  local: {},
  tarball: {},
};

/** The locked packages, dependencies included, unless the declarations changed since they were locked. */
export async function readLock(
  root: string,
  declarations: readonly Declaration[],
  context: SettingContext,
): Promise<Declaration[] | undefined> {
  const document = await readYamlFile(join(root, LOCK_FILE), LOCK_FILE);
  if (!document) return undefined;
  const origin = { file: LOCK_FILE, lineOf: document.lineOf };
  const lock = validate(lockSchema, document.value ?? {}, origin);
  return lock.sha1_hash === hashOf(declarations) ? toDeclarations(lock.packages, origin, context) : undefined;
}

export function lockText(declarations: readonly Declaration[], packages: readonly FetchedPackage[]): string {
  const entries = packages.map(({ name, pin }) => ({ name, ...pin }));
  return stringify(
    { packages: entries, sha1_hash: hashOf(declarations) },
    { version: '1.1', sortMapEntries: true, lineWidth: 0 },
  );
}

/** The same as dbt's, so that each honours the other's lock file. */
function hashOf(declarations: readonly Declaration[]): string {
  const lines = declarations.map(({ kind, rendered, written }) =>
    toJson(fromPlain({ ...DEFAULTS[kind], ...rendered, unrendered: written }), { sortKeys: true }),
  );
  return createHash('sha1').update(lines.sort().join('\n')).digest('hex');
}
