import type { ProjectFiles } from '../project/load/files.js';

export const CONTRACTS_FOLDER = 'contracts';

export function contractPaths(files: ProjectFiles): string[] {
  return files.list('.', [CONTRACTS_FOLDER], ['yaml', 'yml']).map(({ path }) => path);
}
