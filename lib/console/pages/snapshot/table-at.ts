/** A snapshot's rows as of a time, and as they were known at a time. */
import { z } from 'zod';
import { ident, join, type Sql, sql } from '../../../database/sql.js';
import { UsageError } from '../../../errors.js';
import { isText } from '../../../history/column-types.js';
import { isMoment } from '../../../history/conversions.js';
import type { HistoryTable } from '../../../history/history-table.js';
import { parseMoment } from '../../../history/moment.js';
import { sortKey } from '../../../reports/digest.js';
import { joinable } from '../../../snapshots/keys.js';
import { snapshotState } from '../../../snapshots/past/read.js';
import { validAt } from '../../../snapshots/past/valid-at.js';
import type { PageRequest } from '../../frame/page.js';
import { columnOf, keyNames, keyParts, valueColumns } from './keys.js';
import type { OpenSnapshot } from './open-snapshot.js';

const typedTime = z.string().trim().max(100).optional();

/** `show=all` stands for past and current versions. `as_of` overrides it. */
export const timesQuery = z.object({ as_of: typedTime, known_at: typedTime, show: z.literal('all').optional() });
export type Times = z.infer<typeof timesQuery>;

export interface ShownColumn {
  readonly name: string;
  readonly type: string;
  readonly role: 'key' | 'value' | 'validity';
  /** Expressions over the rows, as `listed`. */
  readonly value: Sql;
  readonly sort: Sql;
}

export interface TableAt {
  /** In the shape that it had at the time known. */
  readonly table: HistoryTable;
  readonly rows: Sql;
  readonly columns: readonly ShownColumn[];
  readonly order: Sql;
  readonly backwards: Sql;
  /** If nothing was known yet, when annals learnt the first rows. */
  readonly unknownUntil: string | undefined;
}

/** Versions may be dated by something else, such as a counter. */
export function isDatedByTime({ timeType }: HistoryTable): boolean {
  return isMoment(timeType) || isText(timeType);
}

export function showsAllVersions({ show, as_of }: Times): boolean {
  return show === 'all' && !as_of;
}

/** Without `as_of`, the rows are those that were current at the time known. */
export async function tableAt({ session, timezone }: PageRequest, open: OpenSnapshot, times: Times): Promise<TableAt> {
  const asOf = times.as_of ? parseMoment(times.as_of, timezone, '“As of”') : undefined;
  const knownAt = times.known_at ? parseMoment(times.known_at, timezone, '“As known at”') : undefined;
  const state = await snapshotState(session, open.record.name, knownAt);
  // Without `knownAt`, the state has the types from before a renamed label made a column text.
  const table = knownAt ? state.table : open.table;
  if (asOf && !isDatedByTime(table)) {
    throw new UsageError('bad_time', `Its versions are dated by a ${table.timeType}, so it has no rows as of a time.`);
  }
  const hasPast = showsAllVersions(times);
  const isShown = hasPast ? table.isNotDeleted : table.isCurrentAndNotDeleted;
  const rows = asOf
    ? validAt(table, state.rows, asOf)
    : sql`select * from (${state.rows}) as versions where ${isShown}`;
  // Both give the same order. The first is that of the index on current keys, and the second is quicker to sort by.
  const keyOrder = asOf || knownAt || hasPast ? keyParts(table) : joinable(keyParts(table));
  const order = [...keyOrder, ...(hasPast ? [table.validFrom] : []), table.scdId];
  return {
    table,
    rows,
    columns: shownColumns(table),
    order: join(order),
    backwards: join(order.map((part) => sql`${part} desc`)),
    unknownUntil: state.unknownUntil,
  };
}

function shownColumns(table: HistoryTable): ShownColumn[] {
  const { key, columns } = table.shape;
  const names = keyNames(table.shape);
  const [from, to] = [table.column('valid_from'), table.column('valid_to')];
  const ends = sql`nullif(${table.validTo}, ${table.endOfCurrent})`;
  return [
    ...keyParts(table).map((value, index): ShownColumn => {
      const type = columnOf(columns, key[index])?.type ?? 'text';
      return { name: names[index] ?? '', type, role: 'key', value, sort: value };
    }),
    ...valueColumns(table).map(
      (column): ShownColumn => ({
        ...column,
        role: 'value',
        value: ident(column.name),
        sort: sortKey('listed', column),
      }),
    ),
    { name: 'Valid from', type: from.type, role: 'validity', value: table.validFrom, sort: table.validFrom },
    { name: 'Valid to', type: to.type, role: 'validity', value: ends, sort: ends },
  ];
}
