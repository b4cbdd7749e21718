import type { Location } from '../errors.js';
import { concatenate } from './inline-ephemeral.js';
import type { RenderedHook, RenderHost } from './rendering.js';

/** The hook that gives a node's transaction the settings and temporary tables that its templates made, if any. */
export function sessionSetup(host: RenderHost, location: Location): RenderedHook[] {
  const statements = host.session?.setup() ?? [];
  if (statements.length === 0) return [];
  return [{ sql: `${statements.join(';\n')};\n`, locate: () => location, transaction: true }];
}

/** For a hook that has a transaction to itself. */
export function withSessionSetup(hook: RenderedHook, host: RenderHost): RenderedHook {
  if (!hook.transaction || hook.sql.trim() === '') return hook;
  return { ...concatenate([...sessionSetup(host, hook.locate(0)), hook]), transaction: true };
}
