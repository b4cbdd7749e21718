import type { Database } from '../../lib/database/database.js';
import { type LoadOptions, loadProject } from '../../lib/project/load-project.js';
import type { Manifest } from '../../lib/project/manifest.js';
import { renderNode } from '../../lib/project/render.js';
import type { RenderHost } from '../../lib/project/rendering.js';
import { scratchFolder } from './scratch-folder.js';

export type Files = Record<string, string | Buffer>;

export const SOURCES = { 'models/sources.yml': 'sources:\n  - name: app\n    tables:\n      - name: orders\n' };

/** The manifest of a project named `shop` with these files. */
export async function manifestOf(files: Files, options: LoadOptions = {}) {
  const root = scratchFolder({ 'dbt_project.yml': 'name: shop\n', ...files });
  return (await loadProject(root, { env: {}, ...options })).manifest;
}

export function nodeNamed(manifest: Manifest, name: string) {
  const node = manifest.nodes[name] ?? Object.values(manifest.nodes).find((any) => any.name === name);
  if (!node) throw new Error(`No node ${name} among ${Object.keys(manifest.nodes)}`);
  return node;
}

/** A run on a database named `db` that holds nothing. */
export function emptyHost(changes: Partial<RenderHost> = {}): RenderHost {
  return {
    database: 'db',
    runId: 'run-1',
    clock: '2026-01-01T00:00:00.000000Z',
    command: 'build',
    fullRefresh: false,
    selected: [],
    env: {},
    runQuery: (sql) => Promise.reject(new Error(`Unexpected query: ${sql}`)),
    columnsOf: async () => [],
    kindOf: async () => undefined,
    log: () => {},
    ...changes,
  };
}

export function renderNamed(manifest: Manifest, name: string, host = emptyHost()) {
  return renderNode(manifest, nodeNamed(manifest, name), host);
}

/** What a model with this text renders to, on one line. */
export async function rendered(text: string, files: Files = {}, host = emptyHost()) {
  return oneLine((await renderNamed(await manifestOf({ ...files, 'models/m.sql': text }), 'm', host)).sql);
}

export function oneLine(sql: string) {
  return sql.replace(/\s+/g, ' ').trim();
}

export async function rowsOf(database: Database, sql: string) {
  return (await database.execute([sql], { settings: { TimeZone: 'UTC' } })).rows;
}
