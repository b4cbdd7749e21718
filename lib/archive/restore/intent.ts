import { AnnalsError, UsageError } from '../../errors.js';
import type { Stores } from '../../history/session.js';
import { migrate } from '../../ledger/migrate.js';
import { findScope, type Scope, type ScopeName } from '../../ledger/scopes.js';
import type { ScopeFile, Shelf } from '../format/entries.js';
import { JOURNAL } from '../format/layout.js';
import { ArchiveDamageError, asDamage } from '../format/seal.js';
import { journalLength, NO_ARCHIVE, notedHeads } from '../heads.js';
import { Findings, listDamage } from '../verify/findings.js';
import { type Survey, soundUpTo, surveyArchive } from '../verify/survey.js';
import { type Choice, chooseTables, type Wish } from './choice.js';
import { progressOf } from './plan.js';
import { scopeFileLost } from './scope-file.js';

/** What a restore is about to do. */
export interface Intent {
  readonly survey: Survey;
  readonly choice: Choice;
  /** With the stores that it has afterwards. */
  readonly scope: Scope;
  /** Those are not the stores that it has now. */
  readonly isRebound: boolean;
  /** How many entries of the journal the ledger has. */
  readonly inLedger: number;
  readonly isLedgerWhole: boolean;
  /** One of those that it lacks is damaged. */
  readonly isJournalCut: boolean;
}

/** Compares the archive with the database. It restores nothing, and refuses what must not be begun. */
export async function examine(stores: Stores, shelf: Shelf, name: ScopeName, wish: Wish): Promise<Intent> {
  const { database, archive, approvals } = stores;
  const { archived, known } = await openScopes(stores, shelf, name);
  const noted = await notedHeads(database, archived.id);
  const survey = await surveyArchive(shelf, new Findings(), { noted });
  const { journal, problems } = survey;
  const inLedger = journalLength(noted);
  const isLedgerWhole =
    known !== undefined && journal.length <= inLedger && !(await progressOf(database, archived.id, JOURNAL));
  if (wish.select.length > 0 && !isLedgerWhole) {
    throw new UsageError(
      'ledger_behind',
      'The ledger itself lacks part of the archive. Run annals restore without --select.',
    );
  }
  const choice = await chooseTables(database, archived.id, survey, wish);

  const isJournalCut = soundUpTo(journal, inLedger) < journal.length;
  const wasGivenUp = known?.archive === NO_ARCHIVE && problems.length > 0;
  const givesArchiveUp = wish.acceptLoss && (wasGivenUp || isJournalCut || choice.cutsChain);
  const locations =
    wish.select.length > 0 && known ? known : { archive: archive.location, approvals: approvals.location };
  const scope = { ...archived, ...locations, ...(givesArchiveUp ? { archive: NO_ARCHIVE } : {}) };
  const isRebound = known !== undefined && (known.archive !== scope.archive || known.approvals !== scope.approvals);

  // A database that works is not tied to a damaged archive.
  if (isRebound && (isLedgerWhole || wasGivenUp) && !givesArchiveUp && problems.length > 0) {
    const orElse = wasGivenUp ? '\nTo finish a restore that goes on without them: annals restore --accept-loss' : '';
    throw new ArchiveDamageError(`The archive is damaged, so nothing was restored. ${listDamage(problems)}${orElse}`);
  }
  return { survey, choice, scope, isRebound, inLedger, isLedgerWhole, isJournalCut };
}

/** The scope as the archive has it, and as the database does. They must be one history. */
async function openScopes(
  { database }: Stores,
  shelf: Shelf,
  name: ScopeName,
): Promise<{ archived: ScopeFile; known: Scope | undefined }> {
  const archived = await shelf.scopeFile().catch(asDamage);
  if (!archived || archived instanceof ArchiveDamageError) throw await scopeFileLost(shelf, name, archived);
  await migrate(database);
  const known = await findScope(database, name);
  if (known && known.id !== archived.id) {
    throw new AnnalsError(
      'restore_would_overwrite',
      `This database has another history of ${name.project} than the archive, and restore never overwrites. Restore ` +
        'into an empty database, or keep this history and give it an archive of its own: ' +
        'annals restore --new-archive --archive PLACE',
    );
  }
  return { archived, known };
}
