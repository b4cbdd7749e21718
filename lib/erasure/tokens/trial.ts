/** Tries an erasure in a transaction that is taken back, and replays the versions that it touches. */
import { keysToRewrite } from '../../archive/replace/rewrite-entries.js';
import { ScopeArchive } from '../../archive/scope-archive.js';
import { isBadValueState, SqlError } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';
import type { Session } from '../../history/session.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readBatchesThatRead } from '../../ledger/erased-versions.js';
import type { ReportVersion } from '../../ledger/erasures.js';
import { listReports, type Version } from '../../ledger/report-versions.js';
import { runRestoreSteps } from '../../ledger/restores.js';
import type { Step } from '../../ledger/steps.js';
import { readTokenErasures, type TokenErasure } from '../../ledger/token-erasures.js';
import { periodName } from '../../reports/read/periods.js';
import { listVersions } from '../../reports/read/versions.js';
import { versionsNotReproduced } from '../../reports/replay/check-versions.js';
import { NO_ARCHIVE } from '../../stores/objects/no-archive.js';

export interface Trial {
  /** By a table's id, the batches whose rows change. */
  readonly batches: ReadonlyMap<string, readonly number[]>;
  /** The keys of the archive's entries and seeds that go. */
  readonly withdrawn: readonly string[];
  /** How many versions were replayed to their new digests. */
  readonly replayed: number;
  /** They replay today, and will not. */
  readonly unreplayable: readonly ReportVersion[];
  /** They do not replay today either. */
  readonly unchecked: readonly ReportVersion[];
}

/** The versions that one batch of a report wrote. */
interface Group {
  readonly report: TableRecord;
  readonly versions: readonly Version[];
}

interface Outcome extends Pick<Trial, 'batches' | 'withdrawn'> {
  readonly groups: readonly Group[];
}

export async function tryErasure(
  session: Session,
  steps: readonly Step[],
  records: readonly TokenErasure[],
): Promise<Trial> {
  const failures: Version[][] = [];
  let outcome: Outcome | undefined;
  // The Data API ends a transaction at its first error, so logic that fails on a token makes the trial start again.
  while (!outcome || failures.length < outcome.groups.length) {
    outcome = await session.database.dryRun(async (database) => {
      const erased = { ...session, database };
      // No run is recorded, so no batch can be.
      const withoutBatches = steps.filter((step) => step.do !== 'batch');
      await runRestoreSteps(database, session.scope.id, withoutBatches).catch(explainRefusedToken);
      const found = outcome ?? (await readOutcome(erased, records));
      for (const group of found.groups.slice(failures.length)) {
        const failed = await notReproduced(erased, group);
        failures.push(failed ?? [...group.versions]);
        if (!failed) break;
      }
      return found;
    });
  }

  const unreplayable: ReportVersion[] = [];
  const unchecked: ReportVersion[] = [];
  for (const [index, { report }] of outcome.groups.entries()) {
    const failed = failures[index] ?? [];
    const today = failed.length === 0 ? [] : await listVersions(session, report);
    const versions = today.filter((one) => failed.some((other) => nameOf(one) === nameOf(other)));
    const failsToday = (await notReproduced(session, { report, versions })) ?? versions;
    for (const one of versions) {
      const named = {
        report: report.name,
        period: periodName(one.period, session.project.manifest.timezone),
        version: one.version,
      };
      (failsToday.includes(one) ? unchecked : unreplayable).push(named);
    }
  }
  const replayed = outcome.groups.flatMap(({ versions }) => versions).length - failures.flat().length;
  return { batches: outcome.batches, withdrawn: outcome.withdrawn, replayed, unreplayable, unchecked };
}

async function readOutcome(session: Session, records: readonly TokenErasure[]): Promise<Outcome> {
  const { database, scope, archive } = session;
  const ofTables = (await readTokenErasures(database, scope.id)).filter(
    (erasure) => erasure.place === '' && records.some((record) => record.table_id === erasure.table_id),
  );
  const batches = new Map(ofTables.map(({ table_id, changed }) => [table_id, changed.batches ?? []]));
  const ids = records.flatMap(({ table_id, changed }) => [table_id, changed.upload ?? [], changed.texts ?? []].flat());
  const readers = await readBatchesThatRead(database, scope.id, ids);

  const groups: Group[] = [];
  for (const report of await listReports(database, scope.id)) {
    const touched = new Set([...(batches.get(report.id) ?? []), ...(readers.get(report.id) ?? [])]);
    const all = touched.size === 0 ? [] : await listVersions(session, report);
    for (const batch of [...touched].sort((one, other) => one - other)) {
      groups.push({ report, versions: all.filter((version) => version.batch === batch) });
    }
  }
  const context = { database, scope, stop: undefined, scopeArchive: new ScopeArchive(archive, scope) };
  const withdrawn = scope.archive === NO_ARCHIVE ? [] : await keysToRewrite(context);
  return { batches, groups, withdrawn };
}

/** Nothing if the logic fails on the data. */
function notReproduced(session: Session, { report, versions }: Group): Promise<Version[] | undefined> {
  return versionsNotReproduced(session, report, versions).catch((error: unknown) => {
    if (error instanceof SqlError && /^(2[123]|P0)/.test(error.fields.sqlState ?? '')) return undefined;
    throw error;
  });
}

function explainRefusedToken(error: unknown): never {
  if (!(error instanceof SqlError && isBadValueState(error.fields.sqlState))) throw error;
  throw new AnnalsError(
    'erase_failed',
    `A column does not take its token, and nothing was erased: ${error.message}\n` +
      'Loosen that constraint, leave the column out, or remove the rows with --delete-rows.',
  );
}

function nameOf({ period, version }: Version): string {
  return JSON.stringify([period, version]);
}
