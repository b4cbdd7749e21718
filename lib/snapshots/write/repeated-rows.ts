import { anyOf, join, sql } from '../../database/sql.js';
import { named, run, type Step } from '../../ledger/steps.js';
import { CHANGES } from '../changes-table.js';
import { keyColumns } from '../keys.js';
import type { SnapshotRun } from '../snapshot-run.js';

/** Where all of a key's rows are kept and values are checked, a row that equals the one before it is no version. */
export function skipRepeatedRows({ node, rules }: SnapshotRun): Step[] {
  if (node.snapshot.onDuplicateKey !== 'history' || node.snapshot.strategy !== 'check') return [];
  const key = join(keyColumns(rules.key));
  const differs = anyOf(
    rules.checked.map(({ comparable }) => sql`${comparable} is distinct from lag(${comparable}) over in_order`),
  );
  const skip = sql`
    update ${CHANGES} as change
    set annals_change = case when change.annals_amends and not judged.key_has_version then 'amended' else 'repeated' end
    from (
      select place, is_version, bool_or(is_version) over (partition by ${key}) as key_has_version
      from (
        select ctid as place, ${key},
          case
            when row_number() over in_order = 1 then annals_differs or annals_change <> 'changed'
            else ${differs}
          end as is_version
        from ${CHANGES}
        where annals_change in ('new', 'revived', 'changed')
        window in_order as (partition by ${key} order by annals_at nulls first)
      ) as compared
    ) as judged
    where change.ctid = judged.place and not judged.is_version`;
  return named('leave out the rows that repeat the one before them', run(skip));
}
