import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe } from 'vitest';

/** A `describe` that skips when something is absent, and names it. */
export function suiteNeeding(present: unknown, what: string) {
  return (name: string, body: () => void) => {
    if (present) describe(name, body);
    else describe.skip(`${name} (skipped: needs ${what})`, body);
  };
}

/** Public data sets and recorded scenarios, which lie beside the repository. */
export const SHARED = fileURLToPath(new URL('../../../shared', import.meta.url));
export const describeWithShared = suiteNeeding(existsSync(SHARED), '../shared');

export const PYTHON = process.env.ANNALS_TEST_PYTHON || undefined;
export const describeWithPython = suiteNeeding(PYTHON, 'a Python with Jinja2: set ANNALS_TEST_PYTHON');
