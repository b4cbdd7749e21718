import { ident, join, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import type { Ending } from '../../engine/execute.js';
import { findColumn, isColumnName, withoutAlias } from '../../engine/expressions.js';
import { AnnalsError } from '../../errors.js';
import type { Claim } from '../../history/claim.js';
import { closedBy, columnWithRole, HistoryTable, openedBy } from '../../history/history-table.js';
import { writeBatch } from '../../history/write-batch.js';
import type { Description } from '../../ledger/describe.js';
import { takeBackStrayChanges } from '../../ledger/guard.js';
import { named, repeat, run, type Step, warnIf } from '../../ledger/steps.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { shapeOn } from '../definition.js';
import { isKeyless, keyColumns, selectKey } from '../keys.js';
import { markerText } from '../marker.js';
import { clockAs, scdIdOf } from '../meta-columns.js';
import { dropErasedRows } from '../source/erased-keys.js';
import { replaceErasedValues } from '../source/erased-values.js';
import { columnTerm, expressionTerm, type Term } from '../terms.js';
import { adoptRows, endsInStrayMarker, isOpenEnded } from '../write/adoption.js';
import { dropIndexes } from '../write/indexes.js';
import { maintain } from './maintenance.js';

const MENDED = raw('pg_temp.annals_mended');

/**
 * Makes a snapshot sound again, as a new batch: copies and rows without a key go, a key's versions are put end to
 * end, and repeated ids are hashed again. Every row that it changes is kept in `annals.superseded`.
 */
export function repairSnapshot(node: SnapshotNode, context: NodeContext): Promise<Ending> {
  return maintain('repair', node, context, (claim, description) => {
    const { timezone } = context.project.manifest;
    const marker = markerText(
      description.lookup,
      columnWithRole(claim.table, claim.columns, 'valid_to').type,
      timezone,
    );
    const known = claim.last && shapeOn(claim.columns, claim.last);
    const key = keyOf(node, known?.key ?? node.snapshot.uniqueKey.map(withoutAlias), claim, description);
    const table = new HistoryTable(
      claim.table,
      known ?? { columns: [...claim.columns], key: key.map(({ text }) => text), marker, config: {} },
    );
    const isOpen = sql`(${isOpenEnded(table, marker)} or ${endsInStrayMarker(table)})`;
    const rows = [
      ...dropErasedRows(table, description.erasures, timezone),
      ...replaceErasedValues(table, { tableId: claim.table.id, rules: description.target.tokenRules }),
      ...mendRows(table, key, isOpen, context.run.clock),
      ...adoptRows(table, isOpen),
    ];
    return [
      ...dropIndexes(table, description.target.indexes),
      ...takeBackStrayChanges(claim.table),
      ...claim.steps,
      ...writeBatch(table, { kind: 'repair', found: claim.operations, rows }),
    ];
  });
}

function keyOf(node: SnapshotNode, parts: readonly string[], { columns }: Claim, { target }: Description): Term[] {
  return parts.map((written) => {
    if (!isColumnName(written)) return expressionTerm(written, { type: 'text', comparable: true }, columns);
    const column = findColumn(written, columns);
    if (column) return columnTerm(column, target.columns);
    throw new AnnalsError('unknown_column', `The table of ${node.name} has no column ${written}, which its key needs.`);
  });
}

function mendRows(table: HistoryTable, key: readonly Term[], isOpen: Sql, clock: string): Step[] {
  const parts = join(keyColumns(key));
  const isMended = sql`stored.ctid = mended.place and stored.tableoid = mended.part`;
  const isChanged = sql`(starts, ends, id) is distinct from (old_start, old_end, old_id)`;
  const content = [
    ...table.dataColumns.map(({ name }) => ident(name)),
    ...(table.deletedFlag ? [table.deletedFlag] : []),
  ];
  const findDamage = named(
    'find the damaged rows, and their right dates and ids',
    run(sql`
      create temp table annals_mended as
      with found as (
        select ctid as place, tableoid as part, ${selectKey(key)}, ${openedBy} as known_since,
          ${table.scdId} as old_id, ${table.validFrom} as old_start,
          case when not ${isOpen} then ${table.validTo} end as old_end,
          row(${join(content)})::text as content
        from ${table.name}
      ),
      sifted as (
        select *,
          coalesce(old_start, least(old_end, min(old_start) over (partition by ${parts}), ${clockAs(table.timeType, clock)})) as own_start,
          ${isKeyless(keyColumns(key))}
            or row_number() over (partition by ${parts}, old_start, old_end, content order by known_since, place) > 1 as dropped
        from found
      ),
      -- Of a key's open rows, the one that started last stays current.
      ranked as (
        select *, old_end is null and row_number() over (
          partition by ${parts}, dropped, old_end is null order by own_start desc, place desc
        ) = 1 as stays_current
        from sifted
      ),
      started as (
        select *, row_number() over in_order as turn,
          greatest(own_start, max(greatest(own_start, old_end)) over (in_order rows between unbounded preceding and 1 preceding)) as starts
        from ranked
        window in_order as (partition by ${parts}, dropped order by stays_current, greatest(own_start, old_end), own_start, place)
      )
      select place, part, dropped, known_since, turn, old_id, old_start, old_end, starts,
        case
          when old_end is not null then greatest(starts, old_end)
          when not stays_current then lead(starts) over (partition by ${parts}, dropped order by turn)
        end as ends,
        coalesce(old_id, ${scdIdOf([...keyColumns(key), sql`starts`])}) as id
      from started`),
    repeat(sql`
      update ${MENDED} set id = md5(id || '|')
      where ctid = any(array(
        select copy from (
          select ctid as copy, row_number() over (partition by id order by id = old_id desc, known_since, turn, place) as claim
          from ${MENDED}
          where not dropped
        ) as claims
        where claim > 1
      ))`),
    run(sql`delete from ${MENDED} where not dropped and not ${isChanged}`),
    warnIf(
      'repaired',
      sql`
        select format('%s rows were removed as copies or keyless, and %s were given new dates or ids. The originals are in annals.superseded.',
          count(*) filter (where dropped), count(*) filter (where not dropped))
        from ${MENDED}
        having count(*) > 0`,
    ),
  );
  const mend = named(
    'mend them, and keep the originals',
    table.supersede(sql`${table.name} as stored join ${MENDED} as mended on ${isMended}`),
    run(sql`delete from ${table.name} as stored using ${MENDED} as mended where ${isMended} and mended.dropped`, {
      entryCounts: ['closed'],
    }),
    // Without batch numbers, the mended rows are adopted along with the rest.
    run(
      sql`
        update ${table.name} as stored
        set ${table.scdId} = mended.id, ${table.validFrom} = mended.starts, ${table.validTo} = mended.ends,
          ${openedBy} = null, ${closedBy} = null
        from ${MENDED} as mended
        where ${isMended}`,
      { entryCounts: ['opened'] },
    ),
  );
  return [...findDamage, ...mend];
}
