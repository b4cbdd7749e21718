import { ident, join, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { AnnalsError } from '../../errors.js';
import { isInQuery, withInQuery } from '../../history/columns.js';
import { HistoryTable } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import type { History, Operation, Shape } from '../../ledger/batches.js';
import type { Description } from '../../ledger/describe.js';
import { named, refuseIf, run, type Step, warnIf } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { CHANGES } from '../changes-table.js';
import { guardDeletions } from '../guards/deletions.js';
import { guardDuplicates, guardKeyless } from '../guards/keys.js';
import { guardUndeclaredRenames } from '../guards/renames.js';
import { keyColumns, keyText, sameKey } from '../keys.js';
import { type SnapshotRun, snapshotRun } from '../snapshot-run.js';
import { dropErasedKeys } from '../source/erased-keys.js';
import { sourceRows } from '../source/rows.js';
import { loadAdoptedHistory, refuseUnadoptedRows } from './adopted-history.js';
import { columnsRead, loadTimeline } from './observations.js';
import { warnOfReaders } from './readers.js';
import { comparisonOf, otherChecking } from './splice/comparison.js';
import { DATED, wasCurrent } from './splice/dated-versions.js';
import { ROWS } from './splice/events.js';
import { differences, rewriteVersions } from './splice/rewrite.js';
import { checkSplice, type Splice, spliceOf } from './splice/splice.js';
import { replaySplice } from './splice/steps.js';
import { nameOf, refuse, type Subject, shortTime } from './splice/surroundings.js';

/** The steps that give an extract from before the snapshot's last run its place in history. */
export async function planLateExtract(
  node: SnapshotNode,
  context: NodeContext,
  description: Description,
  file: string,
): Promise<Step[]> {
  const snapshot = snapshotRun(node, context, description);
  const { claim, clock, collations, queryColumns, described, rules } = snapshot;
  const { target } = description;
  const history = await loadAdoptedHistory(context.database, claim, target);
  const timeline = await loadTimeline(context.database, history);

  const own = snapshot.table.shape;
  const isLatest = timeline.standing.every((one) => one.clock < clock);
  const table = new HistoryTable(claim.table, isLatest ? own : withColumnsOf(own, history));
  const subject: Subject = {
    node,
    history,
    timeline,
    table,
    clock,
    comparison: comparisonOf(own, own),
    refusal: (reason) =>
      `${file} has no exact place in the history of ${node.name}: ${reason} Nothing was changed. ` +
      'To keep the extract all the same, backfill it into a snapshot of another name.',
  };
  const additions = newColumns(snapshot);
  const splice = spliceOf(subject, described);
  const neighbour = splice.next?.comparison ?? splice.before;
  const setting = neighbour && otherChecking(subject.comparison, neighbour);
  if (setting) refuse(subject, `the run after ${shortTime(clock)} had another ${setting}.`);

  const replay = [
    ...guardUndeclaredRenames(snapshot, { isLate: true }),
    ...replaySplice(splice, {
      stage: stageExtract(snapshot, splice),
      columns: queryColumns.map(({ name }) => ident(name)),
      respellings: rules.respellings,
    }),
  ];
  const checks = [...claim.steps, ...refuseUnadoptedRows(history), ...checkSplice(splice)];
  if (splice.previous?.clock === clock) return [...checks, ...refuseDisagreement(splice, replay, additions, file)];
  const extract: Operation = { op: 'extract', columns: columnsRead(own), config: own.config };
  return [
    ...checks,
    ...writeBatch(table, {
      kind: 'backfill',
      operations: [...additions, extract],
      collations,
      rows: [...replay, ...warnOfSameTimes(splice), ...rewriteVersions(splice, target)],
    }),
    ...warnOfReaders(context, claim.table),
  ];
}

/** The table's shape stays that of its latest observation, with the columns that only the extract has. */
function withColumnsOf({ columns }: Shape, { last }: History): Shape {
  const isRead = (id: number): boolean => last.columns.some((column) => column.id === id && isInQuery(column));
  const { key, marker, config } = last;
  return { columns: columns.map((column) => withInQuery(column, isRead(column.id))), key, marker, config };
}

/** Any other change of the table belongs to the present, and so to a run. */
function newColumns({ node, operations }: SnapshotRun): Operation[] {
  const changes = operations.filter(({ op }) => op !== 'configure');
  if (changes.every((one) => one.op === 'add' && one.fill === undefined)) return changes;
  throw new AnnalsError(
    'would_guess',
    `The columns or the configuration of ${node.name} have changed since its last run. Run annals snapshot first, to record that.`,
  );
}

/** Stages all the extract's rows and the keys that it lacks, and holds them to the guards of a run. */
function stageExtract(snapshot: SnapshotRun, splice: Splice): Step[] {
  const { key } = splice;
  const parts = join(keyColumns(key));
  const current = sql`${DATED} as dated where ${wasCurrent(splice)}`;
  const addGone = sql`
    insert into ${CHANGES} (${parts}, annals_change)
    select ${parts}, 'gone'
    from ${current}
      and not exists (select from ${CHANGES} as change where ${sameKey(keyColumns(key, 'change'), keyColumns(key, 'dated'))})`;
  return [
    ...named(
      "stage the extract's rows",
      run(sql`
        create temp table annals_changes as
        select *, 'new' as annals_change
        from (
          ${sourceRows(snapshot)}
        ) as extract`),
      run(sql`analyze ${CHANGES}`),
      splice.comparison.hardDeletes === 'ignore' ? [] : run(addGone),
    ),
    ...dropErasedKeys(snapshot),
    ...guardKeyless(snapshot),
    ...guardDuplicates(snapshot),
    ...guardDeletions(snapshot, current),
  ];
}

/** Two observations of one time have no order, so the second may only say the same. It is not recorded. */
function refuseDisagreement(
  splice: Splice,
  replay: readonly Step[],
  additions: readonly Operation[],
  file: string,
): Step[] {
  const { node, previous } = splice;
  const message =
    `${file} differs from ${previous && nameOf(previous)}, which has the same time. Add a time to the file's name, ` +
    `or take the other back first: annals undo ${node.name} --run ${previous?.runId.slice(0, 8)}`;
  if (additions.length > 0) throw new AnnalsError('extracts_of_one_date', message);
  const { replaced, added } = differences(splice);
  const refusal = refuseIf(
    'extracts_of_one_date',
    sql`select ${message} where exists (${replaced}) or exists (${added})`,
  );
  return [...replay, ...named('check that it agrees with what was seen at that time', refusal)];
}

/** The timestamp strategy keeps the values that were seen first with a time, which may now be the extract's. */
function warnOfSameTimes({ node, table, key, comparison }: Splice): Step[] {
  if (comparison.strategy !== 'timestamp') return [];
  const unchecked = table.queryColumns.filter(
    ({ id }) => comparison.reads.includes(id) && !comparison.checks.includes(id),
  );
  const cells = (alias: Sql): Sql =>
    sql`row(${join(unchecked.map(({ name }) => sql`${alias}.${ident(name)}`))})::text collate "C"`;
  const keys = sql`
    select distinct ${keyText(keyColumns(key, 'seen'))} as item
    from ${ROWS} as seen
    join ${ROWS} as stored
      on ${sameKey(keyColumns(key, 'seen'), keyColumns(key, 'stored'))} and seen.annals_at = stored.annals_at
    where seen.annals_row is null and stored.annals_row is not null and not seen.annals_deleted and not stored.annals_deleted
      and ${cells(sql`seen`)} <> ${cells(sql`stored`)}`;
  const warning = warnIf('changes_ignored', {
    before: `In ${node.name}, the extract has other values than a version with the same updated_at, for these keys: `,
    items: keys,
    after: '. As in a run, the values that the source had first are kept.',
  });
  return named('warn of changes that left updated_at alone', warning);
}
