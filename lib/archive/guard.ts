import { z } from 'zod';
import { sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { Stores } from '../history/session.js';
import { queryJson } from '../ledger/json-queries.js';
import { findScope, type Scope, type ScopeName } from '../ledger/scopes.js';
import { headSchema, Shelf } from './format/entries.js';
import { JOURNAL } from './format/layout.js';
import { archiveAhead, wroteEntry } from './heads.js';

const stateSchema = z.object({ head: headSchema.nullable(), restoring: z.boolean() });

/** An archive that cannot be read delays the copy, and never the run. The copy warns of it. */
const PASSED_OVER = ['archive_unreachable', 'archive_damaged', 'archive_too_new'];

/** Stops a command that would write on top of a ledger that lacks part of its archive. It writes nothing itself. */
export async function refuseArchiveAhead(
  { database, archive }: Pick<Stores, 'database' | 'archive'>,
  name: ScopeName,
  scope: Scope | undefined,
): Promise<void> {
  const shelf = new Shelf(archive, name);
  try {
    if (!scope) {
      const traces = await Promise.all(
        [shelf.layout.scope, shelf.layout.entry(JOURNAL, 1)].map((key) => archive.get(key)),
      );
      if (!traces.some(Boolean)) return;
      // Another first run may have made both since the caller looked.
      const made = await findScope(database, name);
      if (!made) throw archiveAhead(shelf);
      return await refuseArchiveAhead({ database, archive }, name, made);
    }

    const state = sql`
      jsonb_build_object(
        'head', annals.archive_head(${scope.id}::uuid, ${JOURNAL}),
        'restoring', exists (select from annals.restores where scope_id = ${scope.id}::uuid)
      )`;
    const { head, restoring } = await queryJson(database, state, stateSchema);
    if (restoring) {
      throw new AnnalsError('restore_unfinished', 'A restore of this history is unfinished. Run: annals restore');
    }
    const isRecorded = archive.location === scope.archive;
    if (!isRecorded && !(await archive.succeeds(scope.archive))) return;
    const stored = await shelf.scopeFile();
    if (stored?.id !== scope.id) {
      if (stored && isRecorded) throw archiveAhead(shelf);
      return;
    }
    for (let number = (head?.number ?? 0) + 1; ; number++) {
      const unnoted = await shelf.journalEntry(number);
      if (!unnoted) return;
      if (!(await wroteEntry(database, scope.id, unnoted))) throw archiveAhead(shelf);
    }
  } catch (error) {
    if (!(error instanceof AnnalsError && PASSED_OVER.includes(error.code))) throw error;
  }
}
