import type { Session } from '../history/session.js';
import { incidentEntries } from '../ledger/incidents.js';
import { transfersCalled } from '../project/transfer.js';
import { CHECKS_SKIPPED } from '../transfers/details.js';

/** A refusal under a contract, or a skip of its quality rules. Its message may hold row values. */
interface Incident {
  readonly run: string;
  readonly time: string;
  readonly caller: string;
  readonly name: string;
  readonly kind: string;
  readonly code: string;
  readonly message: string;
}

/** The newest first. `id` is a contract's or a transfer's, and need not exist: asking for one that does not is an incident. */
export async function incidentsOf(
  { database, scope, project }: Session,
  id: string,
  limit: number,
): Promise<Incident[]> {
  const transfers = transfersCalled(project.manifest, id).map((node) => node.id);
  const found = await incidentEntries(database, scope.id, { id, transfers, warningCode: CHECKS_SKIPPED }, limit);
  const incidents = found.flatMap(({ entry: { name, kind, error, warnings }, ...origin }) =>
    [...(error ? [error] : []), ...warnings.filter(({ code }) => code === CHECKS_SKIPPED)].map(({ code, message }) => ({
      ...origin,
      name,
      kind,
      code,
      message,
    })),
  );
  return incidents.slice(0, limit);
}
