/** One snapshot's part in the cut: the steps that enter it there, and those by which its own plan takes the result. */
import { allOf, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { expectColumns } from '../../engine/draft.js';
import { ContractChecks } from '../../engine/gates/contract-checks.js';
import type { NodeQuery } from '../../engine/materialize.js';
import { defineQuery, QUERY } from '../../engine/user-sql.js';
import { sha256 } from '../../files/text/hash.js';
import { addToCut, CUT_MOMENT, type CutMember, readOutsideMoment, takeStaged } from '../../ledger/cuts.js';
import { named, note, run, type Step, warn, when } from '../../ledger/steps.js';
import { beginLogRead } from '../capture/read-log.js';
import { COMPARING_SETTINGS, comparisonsOf } from '../compare/compare.js';
import { chooseMethod, type Method, reasonBesidesLog } from '../compare/method.js';
import { type SnapshotRun, snapshotRun } from '../snapshot-run.js';
import { beginReading, objectionToRowAge } from '../source/row-age.js';
import { sourceRows } from '../source/rows.js';
import { redateClocksAhead } from '../write/clocks-ahead.js';
import type { DraftedSnapshot, Moment } from './moment.js';

/** `add_to_cut` gives the query another name. */
const IS_NOT_ADDED = sql`to_regclass(${QUERY.text}) is not null`;

/** No steps for a snapshot that could not use what the cut reads. */
export async function joinCut({ node, draft }: DraftedSnapshot, context: NodeContext): Promise<readonly Step[]> {
  const { query, description, inputs, before } = draft;
  const snapshot = snapshotRun(node, context, description);
  const checks = new ContractChecks(node, context);
  const isGated = checks.gatesRead(inputs).length > 0;
  const cannotTellWhatHooksDo = before.length > 0 && (isGated || objectionToRowAge(snapshot) !== undefined);
  if (!query || cannotTellWhatHooksDo) return [];

  const text = raw(query.sql);
  const member = memberOf(snapshot, text);
  const method = chooseMethod(snapshot, isGated);
  const steps = [
    ...snapshot.source.before,
    ...beginReading(snapshot, { byAge: method.way === 'row age' }),
    ...beginLogRead(snapshot, text),
    ...addChanges(snapshot, method, member),
    ...(method.way === 'log' ? addMoment(snapshot, member) : []),
    ...when(IS_NOT_ADDED, addToCut(member, 'rows', sql`select * from ${QUERY}`, COMPARING_SETTINGS)),
  ];
  return [run(defineQuery(query)), expectColumns(description), ...(await checks.whileReading(text, inputs, steps))];
}

/** Only the changes are staged if the node will compare with its table as that is now. */
function addChanges(snapshot: SnapshotRun, method: Method, member: CutMember): Step[] {
  if (method.way === 'load' || snapshot.capture || !isSettled(snapshot) || redateClocksAhead(snapshot).length > 0)
    return [];
  return comparisonsOf(snapshot, method).flatMap(({ condition, changes }) =>
    when(
      allOf([IS_NOT_ADDED, sql`${rowsToAdopt(snapshot)} = 0`, condition]),
      addToCut(member, 'changes', changes, COMPARING_SETTINGS),
    ),
  );
}

/** The log is enough, unless the node will first adopt what dbt or a hook wrote. */
function addMoment(snapshot: SnapshotRun, member: CutMember): Step[] {
  const noRows = sql`select * from ${QUERY} where false`;
  return when(sql`${rowsToAdopt(snapshot)} = 0`, addToCut(member, 'moment', noRows, COMPARING_SETTINGS));
}

/** Comes before the node changes its table. If the cut has nothing for it, it reads the live source, and says so. */
export function takeFromCut(snapshot: SnapshotRun, { text, hasPreHooks }: NodeQuery, moment: Moment): Step[] {
  const { node, rowAge } = snapshot;
  const noteOwn = (why: string): Step => note('ownMoment', sql`select to_jsonb(${why}::text)`);
  const whyOwn = named('note that the moment is its own', moment.whyOwn ? noteOwn(moment.whyOwn) : []);
  if (!moment.isInCut) return whyOwn;

  const later = `${node.name} read its source later than the run's other snapshots`;
  const missed = hasPreHooks
    ? noteOwn(`${later}, because its pre-hooks may have changed that.`)
    : warn('own_moment', `${later}: it could not be read with them, or its table or query changed in between.`);
  const outside = readOutsideMoment(QUERY);
  const noteOutside = note('ownMoment', sql`select to_jsonb(format('%s %s.', ${node.name}::text, ${outside}))`);
  return named(
    'take what the cut has read',
    when(sql`${outside} is not null`, [noteOutside]),
    takeStaged(memberOf(snapshot, text), hasPreHooks ? (rowAge?.expressions ?? '') : null),
    whyOwn,
    node.tracks === undefined ? when(sql`${CUT_MOMENT} is null`, [missed]) : [],
  );
}

function memberOf(snapshot: SnapshotRun, query: Sql): CutMember {
  const { node, table, described, runId } = snapshot;
  const logRead = snapshot.capture && [snapshot.capture.readCount, reasonBesidesLog(snapshot, false) !== undefined];
  const planned = [query.text, described, table.shape, node.snapshot, sourceRows(snapshot).text, logRead];
  const hash = sha256(JSON.stringify(planned));
  // What dbt writes after the cut is newer than the cut's rows.
  return { runId, node: node.id, tableId: table.identity.id, planHash: sql`${hash} || ${rowsToAdopt(snapshot)}` };
}

function isSettled({ claim, keepsShape }: SnapshotRun): boolean {
  return claim.last !== undefined && keepsShape;
}

/** At most this many rows were written outside annals. */
function rowsToAdopt(snapshot: SnapshotRun): Sql {
  const { claim, table } = snapshot;
  if (!claim.exists) return sql`0`;
  return sql`(select count(*) from ${table.name} where ${isSettled(snapshot) ? table.isUnadopted : sql`true`})`;
}
