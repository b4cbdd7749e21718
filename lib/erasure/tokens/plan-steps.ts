/** The one transaction of an erasure with tokens. Each history table that it changes gets a batch. */
import { historyTokenSteps, otherTokenSteps } from '../../archive/replace/token-steps.js';
import { qualified, type Relation, sql, textList } from '../../database/sql.js';
import { HistoryTable } from '../../history/history-table.js';
import { knownAt } from '../../history/known-at.js';
import { writeBatch } from '../../history/write-batch.js';
import type { History, TableRecord } from '../../ledger/batches.js';
import { dropAllStaged } from '../../ledger/cuts.js';
import { clearStrayRows, dropTemporaryObjects } from '../../ledger/erased-contents.js';
import { eraseMessages } from '../../ledger/erasures.js';
import { named, refuseIf, run, type Step } from '../../ledger/steps.js';
import { supersededByThisBatch } from '../../ledger/superseded.js';
import { insertTokenErasure, type TokenErasure } from '../../ledger/token-erasures.js';
import { dropAbandonedUploads } from '../../ledger/uploads.js';
import type { Person } from '../search/find-person.js';
import type { Finding } from '../search/findings.js';
import { spellingsOf } from '../search/values.js';

export interface Author {
  readonly by: string;
  readonly reason: string;
}

export function erasureSteps(
  scopeId: string,
  person: Person,
  records: readonly TokenErasure[],
  { by, reason }: Author,
): Step[] {
  const batchSteps = ({ place: { history, target }, rules }: Finding): Step[] => {
    const own = records.filter((record) => record.table_id === history?.id);
    if (!history || own.length === 0) return [];
    const { columns, key, marker, config } = history.last;
    const names = [...new Set(rules.map(({ column }) => column.name))];
    return writeBatch(new HistoryTable(history, { columns, key, marker, config }), {
      kind: 'erase',
      operations: [{ op: 'erase', keys: person.key.values.length, by, reason, columns: names }],
      rows: [
        ...refuseUnadopted(history),
        ...named(
          'record the hashes of the values and the keys',
          own.map((record) => run(insertTokenErasure(record))),
        ),
        ...historyTokenSteps(history, [
          ...(target?.tokenRules ?? []),
          ...own.flatMap((one) => (one.place === '' ? one.rules : [])),
        ]),
        ...readInEarlierTypes(history),
        ...named('replace the values outside history', ...own.filter(({ place }) => place !== '').map(otherTokenSteps)),
      ],
    });
  };
  // Reports come last, since their digests change the settings.
  const findings = person.findings.toSorted((one, other) => Number(isReport(one)) - Number(isReport(other)));
  return [...lockSteps(scopeId, person), ...findings.flatMap(batchSteps), ...clearLedgerSteps(scopeId, person)];
}

export function lockSteps(scopeId: string, person: Person): Step[] {
  return [
    ...named(
      'lock the tables',
      person.findings.flatMap(({ place }) => (place.relation ? lock(place.relation) : [])),
    ),
    ...named('check that no batch was written meanwhile', person.searched.map(refuseOvertaken)),
    ...clearStrayRows(scopeId),
  ];
}

export function clearLedgerSteps(scopeId: string, person: Person): Step[] {
  const values = sql`select unnest(${textList(person.values.flatMap(spellingsOf))})`;
  return named(
    'remove the messages and the leftovers that may hold the values',
    run(eraseMessages(scopeId, person.key.snapshot.node, values)),
    run(dropTemporaryObjects(scopeId)),
    dropAllStaged(scopeId),
    dropAbandonedUploads(),
    run(sql`select annals.keep_hashes_private()`),
  );
}

function isReport({ place }: Finding): boolean {
  return place.kind === 'report';
}

function lock({ schema, name }: Relation): Step {
  return run(sql`select pg_advisory_xact_lock(1634626101, annals.relation_lock(${schema}, ${name}))`);
}

export function refuseOvertaken(history: TableRecord): Step {
  const message = `${history.name} was written meanwhile, and nothing was erased. Run the same command again.`;
  return refuseIf(
    'overtaken',
    sql`select ${message} where ${HistoryTable.of(history).batch} <> ${history.last.number + 1}`,
  );
}

/** The rows that dbt replaced in a history model belong to the next batch, and its trigger would keep ours too. */
export function refuseUnadopted(history: History): Step[] {
  if (history.kind !== 'incremental') return [];
  const message = `dbt or a hook wrote ${history.name} last, and nothing was erased. First run: annals run --select ${history.name}`;
  const hasTrigger = sql`
    select from pg_trigger where (tgrelid, tgname) = (${qualified(history.relation).text}::regclass, 'annals_keep_replaced')`;
  return [
    refuseIf(
      'not_adopted',
      sql`select ${message} where exists (${hasTrigger}) or exists (${supersededByThisBatch(history)})`,
    ),
  ];
}

/** The archive and replay read old rows in their old types. A token that one of those refuses must stop the erasure here. */
function readInEarlierTypes(history: History): Step[] {
  const retypings = history.changes.filter(({ operations }) => operations.some(({ op }) => op === 'retype'));
  return named(
    'check that the tokens fit the earlier types',
    retypings.map(({ number }) =>
      run(sql`select count(earlier::text) from (${knownAt(history, number - 1)}) as earlier`),
    ),
  );
}
