/** The archive's part in an erasure with tokens: what must hold before, and what is removed after. */

import { fileFields } from '../../archive/format/fields.js';
import { readParquet } from '../../archive/format/parquet.js';
import { deleteErasedFiles } from '../../archive/replace/delete-files.js';
import { rewriteEntries } from '../../archive/replace/rewrite-entries.js';
import { ScopeArchive } from '../../archive/scope-archive.js';
import { verifyHistory } from '../../archive/verify/verify.js';
import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';
import { archivedEntries, catchUpTo } from '../archived-entries.js';
import type { Person } from '../search/find-person.js';
import { ValueFinder } from '../search/values.js';
import type { Trial } from './trial.js';

/** What `verify` finds where the database no longer has what the archive does. */
const DIFFERENCES = ['rows_changed', 'ledger_changed', 'table_unreadable', 'archive_damaged'];

/** Brings the archive up to date for these tables, or says why it cannot. */
export async function catchUp(session: Session, tables: readonly TableRecord[], consequence: string): Promise<void> {
  for (const { id, last } of tables) await catchUpTo(session, id, last.number, consequence);
}

/** Refuses an erasure that the archive would not let us finish, or that would replace its files with edited rows. */
export async function checkArchive(session: Session, person: Person, { batches, withdrawn }: Trial): Promise<void> {
  const { archive, scope } = session;
  if (scope.archive === NO_ARCHIVE) return;
  const { layout } = new ScopeArchive(archive, scope);
  const tables = person.searched.filter(({ id }) => batches.has(id));

  // An earlier erasure may have changed stored SQL that this archive still has, also one of another target.
  await rewriteEntries({ ...session, scopeArchive: new ScopeArchive(archive, scope), stop: undefined });
  const { problems } = await verifyHistory(session, scope);
  const problem = problems.find(
    ({ code, table }) =>
      DIFFERENCES.includes(code) && (table === null ? withdrawn.length > 0 : tables.some(({ name }) => name === table)),
  );
  if (problem) {
    throw new AnnalsError(
      'history_changed',
      `Nothing was erased, because an erasure writes the archive again from the database, and the two differ. ${problem.message} Run annals verify.`,
    );
  }

  const keys = [...withdrawn];
  for (const { id } of tables) {
    for await (const { number, files } of (await archivedEntries(session, id)).current(batches.get(id) ?? [])) {
      keys.push(...files.map((file) => layout.file(id, number, file)));
    }
  }
  for (const key of keys) {
    const lock = await archive.lockOn(key);
    if (!lock) continue;
    throw new AnnalsError(
      'archive_locked',
      `${key} holds the person's values, and is under ${lock}. Nothing was changed: erase again once it is free.`,
    );
  }
  for (const table of person.lost) await refuseOnlyInArchive(session, table, person);
}

/** The rows of a table that is gone can get their tokens only in the database. */
async function refuseOnlyInArchive(session: Session, table: TableRecord, { values }: Person): Promise<void> {
  const scopeArchive = new ScopeArchive(session.archive, session.scope);
  const finder = new ValueFinder(values.filter(({ isDistinctive }) => isDistinctive));
  const holdsValue = (cell: string | null): boolean =>
    cell !== null && (finder.whole(cell) !== undefined || finder.within(cell).length > 0);
  for await (const entry of (await archivedEntries(session, table.id)).current()) {
    for (const file of entry.files) {
      const content = await scopeArchive.file(scopeArchive.layout.file(table.id, entry.number, file), file.sha256);
      for await (const rows of readParquet(content, fileFields(entry.table, entry.fields))) {
        if (!rows.some((row) => row.some(holdsValue))) continue;
        throw new AnnalsError(
          'erase_failed',
          `The table of ${table.name} is gone, and its archive holds the person. Nothing was erased. First run: ` +
            `annals restore --select ${table.name}`,
        );
      }
    }
  }
}

/** Removes what still has the values, with all old versions. Gives the number of objects. */
export async function removeWithdrawn(session: Session, tables: readonly TableRecord[]): Promise<number> {
  const { database, archive, scope } = session;
  if (scope.archive === NO_ARCHIVE) return 0;
  const scopeArchive = new ScopeArchive(archive, scope);
  let removed = 0;
  for (const { id } of tables) removed += await deleteErasedFiles(await archivedEntries(session, id));
  return removed + (await rewriteEntries({ database, scope, scopeArchive, stop: undefined }));
}
