import { type AnnalsError, UsageError } from '../../errors.js';
import type { ScopeName } from '../../ledger/scopes.js';
import { originOf, type Shelf, scopeBytes } from '../format/entries.js';
import { ArchiveDamageError, asDamage } from '../format/seal.js';

/** The error for a scope.json that is missing or damaged. The journal's first entry proves what it held. */
export async function scopeFileLost(
  shelf: Shelf,
  name: ScopeName,
  damage: ArchiveDamageError | undefined,
): Promise<AnnalsError> {
  const first = await shelf.journalEntry(1).catch(asDamage);
  const entry = first && 'entry' in first ? first.entry : undefined;
  const scope = { ...name, id: String(entry?.records.find(({ source }) => source === 'runs')?.content.scope_id) };
  if (originOf(scope) === entry?.previous) {
    return new ArchiveDamageError(
      `${damage?.message ?? `${shelf.layout.scope} is missing.`} Write it again as this one line, ended by a line ` +
        `feed, and run annals restore again:\n${Buffer.from(scopeBytes(scope)).toString().trim()}`,
    );
  }
  const nothing = `There is no ${shelf.layout.scope} in ${shelf.archive.location}. Name the archive with --archive.`;
  return damage ?? new UsageError('nothing_archived', nothing);
}
