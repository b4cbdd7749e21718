import { z } from 'zod';
import type { Database, OpenTransaction } from '../database/database.js';
import { sql } from '../database/sql.js';
import type { ApprovalRecord, ApprovalStore } from '../stores/approvals/approval-store.js';
import { queryJson } from './json-queries.js';

export const LEDGER_LOCATION = 'ledger';

/** A page stays well under the Data API's 1 MiB. A body has at most 20 KB, and most have under 1. */
const PAGE = { records: 1000, bytes: 600_000 };

/** The ledger's own table: the record where there is no DynamoDB, and otherwise its mirror. */
export function ledgerApprovals(database: Database): ApprovalStore {
  const append = (record: ApprovalRecord): Promise<boolean> => insert(database, record);
  return {
    location: LEDGER_LOCATION,

    async list({ scope, report }, from) {
      const records: ApprovalRecord[] = [];
      for (;;) {
        const rows = await database.query(sql`
          select sequence::text, body, hash, candidates::text
          from (
            select *, count(*) over () as candidates, sum(octet_length(body)) over (order by sequence) as bytes
            from (
              select sequence, body, hash from annals.approvals
              where scope_id = ${scope}::uuid and report = ${report} and sequence > ${records.at(-1)?.sequence ?? from - 1}
              order by sequence
              limit ${PAGE.records}
            ) as next
          ) as measured
          where bytes - octet_length(body) < ${PAGE.bytes}
          order by measured.sequence`);
        for (const [sequence, body, hash] of rows) {
          records.push({ scope, report, sequence: Number(sequence), body: body ?? '', hash: hash ?? '' });
        }
        const isWhole = rows.length === Number(rows[0]?.[3] ?? 0);
        if (isWhole && rows.length < PAGE.records) return records;
      }
    },

    append,

    async appendAll(records) {
      const [only, another] = records;
      if (!only || !another) return !only || append(only);
      // Two callers that take the rows' locks in one order cannot deadlock.
      const ordered = records.toSorted(
        (one, other) => one.sequence - other.sequence || (one.report < other.report ? -1 : 1),
      );
      const insertAll = async (transaction: OpenTransaction): Promise<boolean> => {
        for (const record of ordered) if (!(await insert(transaction, record))) throw new SequenceTaken();
        return true;
      };
      return database.transact(insertAll, { settings: {} }).catch((error: unknown) => {
        if (error instanceof SequenceTaken) return false;
        throw error;
      });
    },
  };
}

/** Rolls back the records that came before. */
class SequenceTaken extends Error {}

async function insert(
  database: Pick<Database, 'query'>,
  { scope, report, sequence, body, hash }: ApprovalRecord,
): Promise<boolean> {
  const inserted = await database.query(sql`
    insert into annals.approvals (scope_id, report, sequence, body, hash)
    values (${scope}::uuid, ${report}, ${sequence}, ${body}, ${hash})
    on conflict do nothing
    returning hash`);
  if (inserted.length > 0) return true;
  const stored = await database.query(sql`
    select hash from annals.approvals
    where scope_id = ${scope}::uuid and report = ${report} and sequence = ${sequence}`);
  return stored[0]?.[0] === hash;
}

const headsSchema = z.array(
  z.object({ report: z.string(), head: z.object({ sequence: z.number(), hash: z.string() }).nullable() }),
);

export type ApprovalHead = z.infer<typeof headsSchema>[number];

/** The last event that the ledger has of each report. */
export function readApprovalHeads(database: Database, scopeId: string): Promise<ApprovalHead[]> {
  const heads = sql`
    select coalesce(jsonb_agg(jsonb_build_object('report', name, 'head', (
      select jsonb_build_object('sequence', sequence, 'hash', hash) from annals.approvals
      where scope_id = history.scope_id and report = history.name
      order by sequence desc
      limit 1
    ))), '[]')
    from annals.tables as history
    where scope_id = ${scopeId}::uuid and kind = 'report'`;
  return queryJson(database, heads, headsSchema);
}
