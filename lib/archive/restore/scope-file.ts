import { type AnnalsError, UsageError } from '../../errors.js';
import type { ScopeName } from '../../ledger/scopes.js';
import { ArchiveDamageError, asDamage } from '../errors.js';
import { originOf, scopeBytes } from '../format/entries.js';
import type { ScopeArchive } from '../scope-archive.js';

/** The error for a scope.json that is missing or damaged. The journal's first entry proves what it held. */
export async function scopeFileLost(
  scopeArchive: ScopeArchive,
  name: ScopeName,
  damage: ArchiveDamageError | undefined,
): Promise<AnnalsError> {
  const first = await scopeArchive.journalEntry(1).catch(asDamage);
  const entry = first && 'entry' in first ? first.entry : undefined;
  const scope = { ...name, id: String(entry?.records.find(({ source }) => source === 'runs')?.content.scope_id) };
  if (originOf(scope) === entry?.previous) {
    return new ArchiveDamageError(
      `${damage?.message ?? `${scopeArchive.layout.scope} is missing.`} Write it again as this one line, ended by a line ` +
        `feed, and run annals restore again:\n${Buffer.from(scopeBytes(scope)).toString().trim()}`,
    );
  }
  const nothing = `There is no ${scopeArchive.layout.scope} in ${scopeArchive.store.location}. Name the archive with --archive.`;
  return damage ?? new UsageError('nothing_archived', nothing);
}
