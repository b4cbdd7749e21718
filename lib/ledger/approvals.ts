import type { Database } from '../database/database.js';
import { sql } from '../database/sql.js';
import type { ApprovalRecord, ApprovalStore } from '../stores/approvals/approval-store.js';

export const LEDGER_LOCATION = 'ledger';

/** With bodies of at most 20 KB, a page stays under the Data API's 1 MiB. */
const PAGE_RECORDS = 40;

/** The ledger's own table: the record where there is no DynamoDB, and otherwise its mirror. */
export function ledgerApprovals(database: Database): ApprovalStore {
  return {
    location: LEDGER_LOCATION,

    async list({ scope, report }, from) {
      const records: ApprovalRecord[] = [];
      for (;;) {
        const rows = await database.query(sql`
          select sequence::text, body, hash from annals.approvals
          where scope_id = ${scope}::uuid and report = ${report}
            and sequence > ${records.at(-1)?.sequence ?? from - 1}
          order by approvals.sequence
          limit ${PAGE_RECORDS}`);
        for (const [sequence, body, hash] of rows) {
          records.push({ scope, report, sequence: Number(sequence), body: body ?? '', hash: hash ?? '' });
        }
        if (rows.length < PAGE_RECORDS) return records;
      }
    },

    async append({ scope, report, sequence, body, hash }) {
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
    },
  };
}
