import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { loadProject } from '../../lib/project/load-project.js';
import { parseManifest } from '../../lib/project/parse-manifest.js';
import { renderNode } from '../../lib/project/render.js';
import { describeWithShared, SHARED } from '../support/needs.js';
import { emptyHost } from '../support/project-templates.js';
import { scratchFolder } from '../support/scratch-folder.js';

describeWithShared('the projects of the scenarios', () => {
  test('load without a notice and render from their stored manifest, after every step', async () => {
    const scenarios = [
      ...['golden', 'mended'].flatMap((set) =>
        readdirSync(join(SHARED, 'dbt', set)).map((name) => join(SHARED, 'dbt', set, name)),
      ),
      ...['customers', 'income', 'income-by-hand', 'products'].map((name) =>
        join(SHARED, 'stories', name, 'story.json'),
      ),
    ];
    for (const file of scenarios) {
      const scenario = JSON.parse(readFileSync(file, 'utf8'));
      const root = scratchFolder();
      for (const { project, copy = project, files } of [scenario, ...scenario.steps]) {
        if (!copy && !files) continue;
        if (copy) cpSync(join(dirname(file), copy), root, { recursive: true });
        cpSync(scratchFolder(files), root, { recursive: true });
        const manifest = parseManifest(JSON.stringify((await loadProject(root)).manifest));
        expect(manifest.notices, file).toEqual([]);
        for (const node of Object.values(manifest.nodes).filter((any) => 'template' in any)) {
          expect((await renderNode(manifest, node, emptyHost())).sql, `${file} ${node.id}`).toMatch(/\bselect\b/);
        }
      }
    }
  });
});
