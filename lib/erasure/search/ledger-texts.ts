/** The search in what the ledger keeps beside rows: stored SQL, requests, messages, comments and the capture logs. */
import type { Session } from '../../history/session.js';
import { findLedgerTexts, findWaitingLogs, type LedgerText } from '../../ledger/erased-contents.js';
import type { Person } from './find-person.js';
import { likePatterns, ValueFinder } from './values.js';

export interface FoundInLedger {
  readonly texts: readonly LedgerText[];
  /** The snapshots whose capture log may hold the person. */
  readonly logs: readonly string[];
}

export async function findInLedger({ database, scope }: Session, { values, findings }: Person): Promise<FoundInLedger> {
  const distinctive = values.filter(({ isDistinctive, hashedFrom }) => isDistinctive && !hashedFrom);
  const finder = new ValueFinder(distinctive);
  const patterns = likePatterns(distinctive);
  const texts = await findLedgerTexts(database, scope.id, patterns);
  const tableIds = values.length === 0 ? [] : findings.flatMap(({ place }) => place.history?.id ?? []);
  return {
    texts: texts.filter(({ text }) => finder.within(text).length > 0),
    logs: await findWaitingLogs(database, scope.id, tableIds, patterns),
  };
}
