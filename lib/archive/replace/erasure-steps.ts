import { ident, join, json, type Sql, sql } from '../../database/sql.js';
import { isDataColumn } from '../../history/columns.js';
import { type HistoryTable, openedBy } from '../../history/history-table.js';
import { dropAllStaged } from '../../ledger/cuts.js';
import { deleteSupersededVersions, eraseMessages, supersededVersionTexts } from '../../ledger/erasures.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { deleteUnreadOfVersions } from '../../ledger/unread-cells.js';
import type { Erasure } from './replace-files.js';

/** Takes an erasure's versions out of a snapshot, its superseded rows and the ledger's messages. They hold no key. */
export function erasureSteps(scopeId: string, table: HistoryTable, { salt, id_hashes }: Erasure): Step[] {
  const { identity, name: target, scdId } = table;
  const idColumn = table.column('scd_id');
  const columns = table.shape.columns.filter((column) => isDataColumn(column) || column === idColumn);
  const cells = columns.map(({ name }) => sql`${ident(name)}::text collate "default"`);
  const hasErasedHash = (id: Sql): Sql =>
    sql`annals.salted(${salt}, ${id}) in (select jsonb_array_elements_text(${json(id_hashes)}))`;
  const erasedIds = sql`select id from pg_temp.annals_erased`;
  const erasedValues = sql`select unnest(cells) from pg_temp.annals_erased`;
  const isErased = sql`${scdId}::text in (${erasedIds})`;

  return [
    ...named(
      'find the versions to erase',
      run(sql`
      create temp table annals_erased as
      select ${scdId}::text as id, array[${join(cells)}] as cells
      from ${target}
      where ${hasErasedHash(sql`${scdId}::text`)}`),
      run(
        sql`insert into pg_temp.annals_erased ${supersededVersionTexts(identity.id, idColumn, columns, hasErasedHash)}`,
      ),
    ),
    ...named(
      'delete the versions',
      // A row that no batch opened must not count against those that were.
      run(sql`delete from ${target} where ${isErased} and ${openedBy} is null`, { entryCounts: ['closed'] }),
      run(sql`delete from ${target} where ${isErased}`, { batchCounts: ['superseded'], entryCounts: ['closed'] }),
      run(deleteSupersededVersions(identity.id, idColumn, erasedIds)),
      run(deleteUnreadOfVersions(identity.id, erasedIds)),
    ),
    ...named(
      'erase the messages that may quote them',
      run(eraseMessages(scopeId, identity.node, erasedValues)),
      dropAllStaged(scopeId),
      run(sql`drop table pg_temp.annals_erased`),
    ),
  ];
}
