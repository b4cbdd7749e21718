import { anyOf, join, sql } from '../../database/sql.js';
import { run, type Step } from '../../ledger/steps.js';
import { keyColumns } from '../terms.js';
import { CHANGES, type Pass } from './changes.js';

/** Under the check strategy, a row of a chain that equals the one before it is no version, though it may amend. */
export function passOverUnchangedLinks({ node, comparison }: Pass): Step[] {
  if (node.snapshot.onDuplicateKey !== 'history' || node.snapshot.strategy !== 'check') return [];
  const key = join(keyColumns(comparison.key));
  const differs = anyOf(
    comparison.checked.map(({ comparable }) => sql`${comparable} is distinct from lag(${comparable}) over chain`),
  );
  return [
    run(sql`
      update ${CHANGES} as change
      set annals_change = case when change.annals_learns and not judged.key_counts then 'amended' else 'repeated' end
      from (
        select link, counts, bool_or(counts) over (partition by ${key}) as key_counts
        from (
          select ctid as link, ${key},
            case when row_number() over chain = 1 then annals_differs or annals_change <> 'changed' else ${differs} end as counts
          from ${CHANGES}
          where annals_change in ('new', 'revived', 'changed')
          window chain as (partition by ${key} order by annals_at nulls first)
        ) as links
      ) as judged
      where change.ctid = judged.link and not judged.counts`),
  ];
}
