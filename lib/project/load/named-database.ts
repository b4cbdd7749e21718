import type { Location } from '../../errors.js';
import type { Loader } from './loader.js';

/**
 * The database that a node asks for by name. The parse has no connection, so what `target.database` gave it stands for
 * whichever database a run connects to, and is no name.
 */
export function namedDatabase(loader: Loader, asked: string | undefined, { file }: Location): string | undefined {
  if (asked !== loader.settings.database) return asked || undefined;
  const text = loader.files.isFile(file) ? loader.files.text(file) : '';
  const written = text.matchAll(/database['"]?\s*[:=]\s*['"]?([^\s'",)}]+)/g);
  return [...written].some(([, name]) => name === asked) ? asked : undefined;
}
