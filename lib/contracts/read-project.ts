import { ProjectFiles } from '../project/load/files.js';
import { type LoadOptions, loadProject } from '../project/load-project.js';
import type { Project } from '../project/manifest.js';
import { contractPaths } from './contract-paths.js';

/** The whole parse: a dbt project, its `annals.yml` and its contracts. It needs no database. */
export async function readProject(root: string, options: LoadOptions = {}): Promise<Project> {
  const project = await loadProject(root, options);
  const files = new ProjectFiles(project.root);
  if (contractPaths(files).length === 0) return project;
  // Imported here, so that a project without contracts does not load their schemas.
  const { withContracts } = await import('./read/read-folder.js');
  return { ...project, manifest: withContracts(project.manifest, files) };
}
