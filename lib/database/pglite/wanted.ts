import { rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

// A process that waits for the embedded database keeps a file fresh, and a holder that gives way looks at it.

/** A waiter that was killed leaves its file behind. */
const FRESH_MS = 2000;

const fileIn = (directory: string): string => join(directory, 'wanted');

export function markWanted(directory: string): void {
  writeFileSync(fileIn(directory), String(process.pid));
}

export function clearWanted(directory: string): void {
  rmSync(fileIn(directory), { force: true });
}

export function isWanted(directory: string): boolean {
  const stats = statSync(fileIn(directory), { throwIfNoEntry: false });
  return stats !== undefined && Math.abs(Date.now() - stats.mtimeMs) < FRESH_MS;
}
