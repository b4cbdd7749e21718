import { statSync } from 'node:fs';
import { join } from 'node:path';
import { ANNALS_FILE_NAMES } from '../../project/load/annals-file.js';
import type { Project } from '../../project/manifest.js';
import type { Invocation } from '../invocation.js';

/** The project, read again whenever annals.yml has changed, so that a removed approver cannot go on signing. */
export function currentProject(invocation: Invocation): () => Promise<Project> {
  if (invocation.stack()) return () => invocation.project();
  const stampNow = (): string =>
    ANNALS_FILE_NAMES.map((name) => statSync(join(invocation.root, name), { throwIfNoEntry: false })?.ctimeMs).join();
  let known: { stamp: string; project: Promise<Project> } | undefined = {
    stamp: stampNow(),
    project: invocation.historyProject(),
  };
  return () => {
    const stamp = stampNow();
    if (known?.stamp !== stamp) known = { stamp, project: invocation.in(invocation.root).historyProject() };
    return known.project.catch((error: unknown) => {
      known = undefined;
      throw error;
    });
  };
}
