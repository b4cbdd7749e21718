/** The one transaction that deletes a person's rows. Each history table that loses some gets a batch. */
import { erasureSteps } from '../../archive/replace/erasure-steps.js';
import { otherTokenSteps } from '../../archive/replace/token-steps.js';
import { qualified, type Sql, sql } from '../../database/sql.js';
import { HistoryTable, openedBy } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import type { History } from '../../ledger/batches.js';
import { batchesOfSuperseded } from '../../ledger/erased-contents.js';
import { pastAppendOnly } from '../../ledger/erased-versions.js';
import { insertErasure } from '../../ledger/erasures.js';
import { allowUpdates } from '../../ledger/publications.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { deleteSuperseded, isSupersededRow } from '../../ledger/superseded.js';
import { insertTokenErasure, noteChanged } from '../../ledger/token-erasures.js';
import { withNewDigests } from '../../reports/erased-versions.js';
import type { Person } from '../search/find-person.js';
import { readable } from '../search/places.js';
import { type Author, clearLedgerSteps, lockSteps, refuseUnadopted } from '../tokens/plan-steps.js';
import type { Deletion, Deletions } from './deletions.js';

const CHANGED_BATCHES = sql`select number from pg_temp.annals_changed_batches`;

export function deletionSteps(
  scopeId: string,
  person: Person,
  { deletions, later }: Deletions,
  { by, reason }: Author,
): Step[] {
  const batchSteps = (deletion: Deletion): Step[] => {
    const { place, record, changes, isTied } = deletion;
    const { history } = place;
    if (!history || !record) return [];
    const { columns, key, marker, config } = history.last;
    const table = new HistoryTable(history, { columns, key, marker, config });
    const outside = deletions.filter((one) => !one.place.history && one.changes.table_id === history.id);
    const records = later.table_id === history.id ? [changes, later] : [changes];
    return writeBatch(table, {
      kind: 'erase',
      operations: [{ op: 'erase', keys: person.key.values.length, by, reason }],
      rows: [
        ...refuseUnadopted(history),
        ...named(
          'record the hashes of the keys',
          insertErasure(history, record),
          records.map((one) => run(insertTokenErasure(one))),
        ),
        ...(history.kind === 'snapshot' ? erasureSteps(scopeId, table, record) : deleteFromHistory(history, isTied)),
        ...named('delete the rows outside history', ...outside.map(deleteOutside)),
      ],
    });
  };
  // Reports come last, since their digests change the settings.
  const ofKind = (isReport: boolean): Step[] =>
    deletions.filter(({ place }) => (place.kind === 'report') === isReport).flatMap(batchSteps);
  return [...lockSteps(scopeId, person), ...ofKind(false), ...ofKind(true), ...clearLedgerSteps(scopeId, person)];
}

/** For a history model or a report. The archive makes the files of the batches that lose rows again. */
function deleteFromHistory(history: History, isTied: Sql): Step[] {
  const table = HistoryTable.of(history);
  const columns = table.shape.columns.map((column) => ({ ...column, type: readable(column.type) }));
  const wasTied = isSupersededRow(columns, isTied);
  const findBatches = sql`
    create temp table annals_changed_batches as
    select ${openedBy} as number from ${table.name} where ${isTied}
    union
    ${batchesOfSuperseded(history.id, wasTied)}`;
  const deletion = [
    // A row that no batch opened must not count against those that were.
    run(sql`delete from ${table.name} where ${isTied} and ${openedBy} is null`, { entryCounts: ['closed'] }),
    run(sql`delete from ${table.name} where ${isTied}`, { batchCounts: ['superseded'], entryCounts: ['closed'] }),
  ];
  return named(
    `delete the rows of ${history.name}`,
    run(findBatches),
    run(noteChanged(history.id, 'batches', sql`${CHANGED_BATCHES} where number is not null order by number`)),
    allowUpdates(history.relation),
    history.kind === 'report'
      ? withNewDigests(history, CHANGED_BATCHES, pastAppendOnly(table.name, deletion))
      : deletion,
    run(deleteSuperseded(history.id, wasTied)),
    run(sql`drop table pg_temp.annals_changed_batches`),
  );
}

function deleteOutside({ place: { relation }, isTied, changes }: Deletion): Step[] {
  const deletion = relation
    ? [...allowUpdates(relation), run(sql`delete from ${qualified(relation)} where ${isTied}`)]
    : otherTokenSteps(changes);
  return [run(insertTokenErasure(changes)), ...deletion];
}
