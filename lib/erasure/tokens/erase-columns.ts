/**
 * Forgetting a person while their rows stay. `eraseColumns` has `search/` find their values, and `choose-tokens` a token
 * for each. `records` and `plan-steps` make one transaction of that, which `trial` tries first. What follows its commit
 * needs only the records, so the same request finishes an erasure that was stopped.
 */

import { execute } from '../../engine/execute.js';
import { AnnalsError, UsageError } from '../../errors.js';
import type { Session, Stores } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import type { Step } from '../../ledger/steps.js';
import type { Project } from '../../project/manifest.js';
import { localUser } from '../../run/run-context.js';
import { runProject } from '../../run/run-project.js';
import { runTask } from '../../run/run-task.js';
import { checkChangeable, finishErasures, openErasure, refuseFailed } from '../all-history.js';
import { type EraseRequest, findSnapshot, keysOf, refuseValuesInReason } from '../request.js';
import { findPerson, type Person } from '../search/find-person.js';
import { findInLedger } from '../search/ledger-texts.js';
import { checkArchive } from './archive.js';
import { chooseTokens } from './choose-tokens.js';
import { EarlierTokens } from './earlier-tokens.js';
import { type Found, listFound, listUnreached, type Unreached } from './overview.js';
import { type Author, erasureSteps } from './plan-steps.js';
import { erasureRecords, isChangeable } from './records.js';
import { inCaseOf } from './token-forms.js';
import { type Trial, tryErasure } from './trial.js';

export interface ColumnsRequest extends EraseRequest<ColumnsPlan> {
  readonly columns: readonly string[];
}

export interface ColumnsPlan extends Pick<Trial, 'replayed' | 'unreplayable' | 'unchecked'> {
  readonly snapshot: string;
  readonly keys: number;
  readonly columns: readonly string[];
  readonly found: readonly Found[];
  readonly unreached: readonly Unreached[];
  /** The snapshots that run first, because their capture log may hold the person. */
  readonly logs: readonly string[];
}

export interface ErasedColumns extends ColumnsPlan {
  /** Null when the values were erased before, and at most the approvals and the archive had to be finished. */
  readonly run: string | null;
  readonly approvalEvents: number;
  readonly filesRemoved: number;
}

interface Prepared {
  readonly table: TableRecord;
  readonly plan: ColumnsPlan;
  /** None if there is nothing new to record. */
  readonly steps: readonly Step[];
}

export async function eraseColumns(project: Project, stores: Stores, request: ColumnsRequest): Promise<ErasedColumns> {
  const { reason, by = localUser(), at } = request;
  const session = await openErasure(project, stores);

  let prepared = await prepare(session, request, { by, reason });
  const { logs } = prepared.plan;
  let run: string | null = null;
  if (prepared.steps.length + logs.length > 0) {
    if (!(await request.confirm(prepared.plan))) throw new AnnalsError('cancelled', 'Nothing was erased.');
  }
  if (logs.length > 0) {
    // A log holds the source's rows as text, which only the snapshot's query can make sense of.
    refuseFailed(await runProject(project, stores, { command: 'snapshot', select: logs, at, caller: by }));
    prepared = await prepare(session, request, { by, reason });
  }
  const { table, plan, steps } = prepared;
  if (steps.length > 0) {
    const task = { id: `erase.${table.node}`, name: table.name, kind: 'erase', relation: table.relation };
    const asked = { command: 'erase', request: { snapshot: table.name, columns: plan.columns }, at, caller: by };
    const result = await runTask(project, stores, asked, {}, (context) =>
      execute(task, context, async () => ({ writesHistory: true, steps })),
    );
    refuseFailed(result);
    run = result.run;
  }

  return { ...plan, logs, run, ...(await finishErasures(session, { by, reason })) };
}

async function prepare(session: Session, request: ColumnsRequest, author: Author): Promise<Prepared> {
  const table = await findSnapshot(session, request.snapshot);
  const earlier = await EarlierTokens.read(session);
  const person = await findErasable(session, table, request, earlier);
  const inLedger = await findInLedger(session, person);
  const records = erasureRecords(person, inLedger.texts, await chooseTokens(session, person, earlier), earlier);
  const overview = {
    snapshot: table.name,
    keys: person.key.values.length,
    columns: request.columns,
    found: listFound(person, inLedger),
    unreached: listUnreached(person, inLedger),
    logs: inLedger.logs,
  };
  const recorded = earlier.erasures.flatMap((one) => (one.table_id === table.id && one.place === '' ? one.rules : []));
  const isRecorded = records[0]?.rules.every(({ column, keys }) =>
    keys.every((key) =>
      recorded.some((rule) => rule.reach === 'own' && rule.column === column && rule.keys.includes(key)),
    ),
  );
  if (overview.found.length === 0 && isRecorded) {
    return { table, plan: { ...overview, replayed: 0, unreplayable: [], unchecked: [] }, steps: [] };
  }

  const places = person.findings.filter(isChangeable).map(({ place }) => place);
  await checkChangeable(session, places);
  const steps = erasureSteps(session.scope.id, person, records, author);
  const trial = await tryErasure(session, steps, records);
  await checkArchive(session, person, trial);
  const { replayed, unreplayable, unchecked } = trial;
  return { table, plan: { ...overview, replayed, unreplayable, unchecked }, steps };
}

async function findErasable(
  session: Session,
  table: TableRecord,
  { values, match, columns, reason, by = '' }: ColumnsRequest,
  earlier: EarlierTokens,
): Promise<Person> {
  const person = await findPerson(session, table, keysOf(table, { values, match }), {
    columns,
    match,
    isToken: (text) => earlier.isToken(text),
    asErased: (part) => inCaseOf(part, earlier.tokenOf(part) ?? part),
  });
  const [unknown] = person.unknownKeys;
  if (unknown) {
    const key = person.key.columns.map(({ name }) => name).join(', ');
    throw new AnnalsError(
      'unknown_key',
      `${table.name} has no version whose ${key} is ${unknown.join(', ')}. Nothing was changed.`,
    );
  }
  refuseValuesInReason(person, { reason, by });
  const { updatedAt } = table.last.config;
  const dating = person.findings[0]?.rules.find(({ column }) => updatedAt === JSON.stringify(column.name));
  if (dating) {
    throw new UsageError(
      'bad_usage',
      `${dating.column.name} dates the versions of ${table.name}, so it cannot become a token. Leave it out.`,
    );
  }
  return person;
}
