import { sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { Shelf } from '../format/entries.js';
import { refuseArchiveAhead } from '../guard.js';
import { type Archived, type ArchiveSession, archiveOwed } from './write.js';

/** Writes the database's whole history to an archive that has none of it, and keeps to that one. */
export async function startNewArchive({ database, archive, scope }: ArchiveSession): Promise<Archived> {
  const { layout } = new Shelf(archive, scope);
  if ((await archive.list(layout.root)).length > 0) {
    throw new AnnalsError(
      'restore_would_overwrite',
      `${archive.location} already has ${layout.root}, and restore never overwrites. Name an empty place with --archive.`,
    );
  }
  await refuseArchiveAhead({ database, archive }, scope, scope);
  const id = sql`${scope.id}::uuid`;
  const restart = sql`
    lock annals.archive_queue in exclusive mode;
    delete from annals.archive_queue where scope_id = ${id};
    delete from annals.archive_heads where scope_id = ${id};
    delete from annals.archive_slices where table_id in (select id from annals.tables where scope_id = ${id});
    insert into annals.archive_queue (scope_id, source, content) select ${id}, * from annals.journal_rows(${id});
    update annals.scopes set archive = ${archive.location} where id = ${id}`;
  await database.execute([restart.text], { settings: {} });
  return archiveOwed({ database, archive, scope: { ...scope, archive: archive.location } });
}
