import { z } from 'zod';
import { json, sql } from '../database/sql.js';
import type { Session } from '../history/session.js';
import { entrySchema } from '../ledger/entries.js';
import { readJson } from '../ledger/json-queries.js';
import { transfersCalled } from '../project/transfer.js';
import { CHECKS_SKIPPED } from '../transfers/details.js';

const foundSchema = z.object({ run: z.string(), time: z.string(), caller: z.string(), entry: entrySchema });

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
  const found = await readJson(
    database,
    sql`
      select jsonb_build_object(
        'run', run.id, 'time', annals.iso(entry.finished_at), 'caller', run.caller,
        'entry', annals.entry_json(entry) || '{"details": {}}'
      )
      from annals.entries as entry join annals.runs as run on run.id = entry.run_id
      where entry.scope_id = ${scope.id}::uuid
        and (entry.status in ('error', 'fail') or warnings @> ${json([{ code: CHECKS_SKIPPED }])})
        and (
          details @> ${json({ contracts: [{ contract: id }] })}
          or details @> ${json({ transfer: { contract: id } })}
          or (kind = 'transfer' and (name = ${id} or (details = '{}' and ${json(transfers)} ? node)))
        )
      order by position desc
      limit ${limit}`,
    foundSchema,
  );
  const incidents = found.flatMap(({ entry: { name, kind, error, warnings }, ...origin }) =>
    [...(error ? [error] : []), ...warnings.filter(({ code }) => code === CHECKS_SKIPPED)].map(({ code, message }) => ({
      ...origin,
      ...{ name, kind, code, message },
    })),
  );
  return incidents.slice(0, limit);
}
