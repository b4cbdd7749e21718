import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** This folder, or the first above it, that has an entry of this name. */
export function nearestFolderWith(name: string, folder: string): string | undefined {
  if (existsSync(join(folder, name))) return folder;
  return dirname(folder) === folder ? undefined : nearestFolderWith(name, dirname(folder));
}
