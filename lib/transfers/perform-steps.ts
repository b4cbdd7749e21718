import type { OpenTransaction } from '../database/database.js';
import { sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import type { Step } from '../ledger/steps.js';

/** Does statements and assertions as `annals.apply` does, in a database that has no ledger. */
export async function performSteps(
  { execute }: Pick<OpenTransaction, 'execute'>,
  steps: readonly Step[],
): Promise<{ opened: number; closed: number }> {
  const counts = { opened: 0, closed: 0 };
  for (const step of steps) {
    if (step.do === 'assert') {
      const message = (await execute(step.sql)).rows[0]?.[0];
      if (message) throw new AnnalsError(step.code, message);
    } else if (step.do === 'run') {
      const block = sql`
        declare affected bigint;
        begin
          execute ${step.sql};
          get diagnostics affected = row_count;
          perform set_config('annals.affected', affected::text, true);
        end`;
      const { rows } = await execute(sql`do ${block.text}; select current_setting('annals.affected')`.text);
      for (const counter of step.entryCounts ?? []) counts[counter] += Number(rows[0]?.[0]);
    } else throw new RangeError(`A step of the kind ${step.do} needs the ledger.`);
  }
  return counts;
}
