import { formatLocation, UsageError } from '../../errors.js';
import type { Block } from '../../jinja/index.js';
import type { Macro, Template } from '../manifest.js';
import type { ProjectFiles } from './files.js';
import { type Package, resourceFolders } from './project-file.js';

export interface Materialization {
  readonly name: string;
  readonly template: Template;
}

/** A package's macros and generic tests, and the materializations that it defines for PostgreSQL. */
export function readMacros(
  files: ProjectFiles,
  of: Package,
  blocksOf: (file: string) => Block[],
): { macros: Macro[]; materializations: Materialization[] } {
  const folders = [...resourceFolders(of, 'macro'), ...resourceFolders(of, 'test').map((tests) => `${tests}/generic`)];
  const macros = new Map<string, Macro>();
  const materializations: Materialization[] = [];
  for (const { path: file } of files.list(of.folder, folders, ['sql'])) {
    for (const block of blocksOf(file)) {
      const template = { text: block.source, file, line: block.line };
      if (block.tag === 'materialization' && /^[^%]*%[^%]*\b(?:default|postgres)\b/.test(block.source)) {
        materializations.push({ name: block.name, template });
      }
      if (!['macro', 'test', 'data_test'].includes(block.tag)) continue;
      const name = block.tag === 'macro' ? block.name : `test_${block.name}`;
      const earlier = macros.get(name);
      if (earlier) {
        throw new UsageError(
          'duplicate_name',
          `The macro ${name} is also defined at ${formatLocation(earlier.template)}. Rename or remove one.`,
          { location: { file, line: block.line } },
        );
      }
      macros.set(name, { package: of.name, name, template });
    }
  }
  return { macros: [...macros.values()], materializations };
}
