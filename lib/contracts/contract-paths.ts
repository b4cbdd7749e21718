import type { ProjectFiles } from '../project/load/files.js';

export const CONTRACTS_FOLDER = 'contracts';

export function contractPaths(files: ProjectFiles, folder = CONTRACTS_FOLDER): string[] {
  return files.list('.', [folder], ['yaml', 'yml']).map(({ path }) => path);
}
