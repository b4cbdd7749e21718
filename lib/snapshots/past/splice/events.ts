import { ident, join, lines, nothing, raw, type Sql, sql, wrapped } from '../../../database/sql.js';
import { isMoment, readAs } from '../../../history/conversions.js';
import { named, run, type Step } from '../../../ledger/steps.js';
import { CHANGES } from '../../changes-table.js';
import type { Respelling } from '../../compare/respelling.js';
import { keyColumns, sameKey } from '../../keys.js';
import { clockOf } from '../../meta-columns.js';
import type { Term } from '../../terms.js';
import type { Comparison } from './comparison.js';
import { DATED, wasCurrent } from './dated-versions.js';
import { bringsColumns, type Splice, timeOf } from './splice.js';
import type { Revisit } from './surroundings.js';

/** The versions that the splice may change and the extract's rows, each with its `annals_number`. */
export const ROWS: Sql = raw('pg_temp.annals_rows');

/**
 * What each key went through, in `turn`: a `row` of {@link ROWS} was seen, or the key was `gone`. Two rows of a key have
 * the same `value` if their checked values are equal, and the same `value_N` if a varying column is.
 * An event that the table holds has its `place` among those, and one that `repeats` such a place may have a `doubt`.
 */
export const EVENTS: Sql = raw('pg_temp.annals_events');

export function listEvents(splice: Splice, extractColumns: readonly Sql[], respellings: readonly Respelling[]): Step[] {
  const { key, action } = splice;
  const parts = join(keyColumns(key));
  const columns = [...extractColumns, ...keyColumns(key), sql`annals_at`];
  const addExtract = sql`
    insert into ${ROWS} (${wrapped(columns)}, annals_deleted)
    select ${wrapped(columns)}, annals_change = 'gone'
    from ${CHANGES} as change
    where exists (select from pg_temp.annals_keys as touched where ${sameKey(keyColumns(key, 'touched'), keyColumns(key, 'change'))})`;
  return named(
    'list what the keys that it touches went through',
    run(sql`
      create temp table annals_keys as
      select distinct ${parts}
      from (
        ${action === 'add' ? keysThatDiffer(splice, extractColumns) : keysSeen(splice)}
      ) as touched`),
    run(sql`analyze pg_temp.annals_keys`),
    run(storedRows(splice)),
    run(sql`alter table ${ROWS} add annals_number bigint generated always as identity`),
    action === 'add' ? run(addExtract) : [],
    run(sql`create index on ${ROWS} (annals_number)`),
    run(sql`analyze ${ROWS} (annals_number)`),
    run(events(splice, respellings)),
    run(sql`create index on ${EVENTS} (key, turn)`),
    run(sql`analyze ${EVENTS}`),
  );
}

/** The reasons for doubt, which events name by their place in this list. */
export function doubtsOf(splice: Splice): string[] {
  const ofRevisits = revisitsOf(splice).flatMap(({ doubtOfRow, doubtOfAbsence }) => [doubtOfRow, doubtOfAbsence]);
  return [...new Set([splice.unknown, ...ofRevisits])].filter((doubt) => doubt !== undefined);
}

/** Only these can be the first to see what the table holds: the next observation, and those that have other columns. */
function revisitsOf({ unknown, next, columnChanges }: Splice): Revisit[] {
  if (unknown) return [];
  return [...(next ? [next] : []), ...columnChanges.filter(({ clock }) => clock !== next?.clock)];
}

function keysThatDiffer(splice: Splice, columns: readonly Sql[]): Sql {
  const { table, key, comparison, before } = splice;
  const cells = (alias: string): Sql => sql`row(${join(columns.map((column) => sql`${raw(alias)}.${column}`))})::text`;
  const isSame = sql`
    select from ${DATED} as dated
    join ${table.name} as stored on stored.ctid = annals_row and stored.tableoid = annals_table
    where ${wasCurrent(splice)} and ${sameKey(keyColumns(key, 'dated'), keyColumns(key, 'change'))}
      and ${cells('stored')} = ${cells('change')}`;
  return sql`
    select ${join(keyColumns(key))} from ${CHANGES} as change
    ${bringsColumns(comparison, before) ? nothing : sql`where not exists (${isSame})`}`;
}

function keysSeen(splice: Splice): Sql {
  const time = timeOf(splice, splice.clock);
  return sql`
    select ${join(keyColumns(splice.key))} from ${DATED}
    where ${time} in (annals_seen, annals_ended) or ${bringsColumns(splice.comparison, splice.before) && wasCurrent(splice)}`;
}

/** Of a key's versions from before the splice's time only the last can change. */
function storedRows(splice: Splice): Sql {
  const { table, key, unknown } = splice;
  return sql`
    create temp table annals_rows as
    select ${wrapped(table.shape.columns.map(({ name }) => sql`stored.${ident(name)}`))}, dated.*
    from ${DATED} as dated
    join pg_temp.annals_keys as touched on ${sameKey(keyColumns(key, 'touched'), keyColumns(key, 'dated'))}
    join ${table.name} as stored on stored.ctid = annals_row and stored.tableoid = annals_table
    ${unknown ? nothing : sql`where annals_next is null or annals_next >= ${timeOf(splice, splice.clock)}`}`;
}

function events(splice: Splice, respellings: readonly Respelling[]): Sql {
  const { key, compared, varying, action } = splice;
  const parts = keyColumns(key);
  const rankOf = (terms: readonly Term[]): Sql =>
    sql`dense_rank() over (order by ${join([...parts, ...terms.flatMap((term) => meaningOf(term, respellings))])})`;
  const ranks = [
    sql`annals_number as row`,
    sql`${rankOf([])} as key`,
    sql`${rankOf(compared)} as value`,
    ...varying.map((term, index) => sql`${rankOf([term])} as value_${index}`),
  ];
  const time = timeOf(splice, splice.clock);
  const standing = action === 'add' ? sql`stored` : sql`(select * from stored where clock <> ${time})`;
  const kinds = [
    sql`select ${EVENT} from ${standing} as standing`,
    ...(action === 'add' ? extractEvents(splice) : []),
    ...revisitsOf(splice).map((revisit) => revisited(splice, revisit)),
  ];
  return sql`
    create temp table annals_events as
    with ranked as materialized (
      select ${lines(ranks.map((rank, index) => (index < ranks.length - 1 ? sql`${rank},` : rank)))}
      from ${ROWS}
    ),
    keyed as not materialized (
      select ranked.key, ranked.row, annals_turn, annals_id, annals_at, annals_start, annals_end, annals_deleted, annals_left,
        annals_seen, annals_ended, annals_from, annals_until
      from ${ROWS} join ranked on ranked.row = annals_number
    ),
    stored as materialized (
      ${storedEvents(splice)}
    )
    select events.*, row_number() over (partition by events.key order by position, tie, place, clock) as turn,
      ${join([sql`value`, ...varying.map((_, index) => sql`value_${index}`)])}
    from (
      ${lines(kinds.flatMap((kind, index) => (index === 0 ? [kind] : [sql`union all`, kind])))}
    ) as events
    left join ranked using (row)`;
}

/** `position` orders the events, and then `tie`: stored, of the extract, seen again. `start` and `boundary` are as the table has them. */
const EVENT = raw(
  'key, row, position, tie, clock, at, gone, leaves_row, reads, checks, place, start, boundary, doubt, repeats',
);

/** A text column may hold one value in the spellings of two types. */
function meaningOf(term: Term, respellings: readonly Respelling[]): Sql[] {
  const respelling = respellings.find(({ column }) => ident(column.name).text === term.text);
  if (!respelling) return [term.comparable];
  const meaning = readAs(term.value, respelling.storedAs);
  return [meaning, sql`case when ${meaning} is null then ${term.value} end`];
}

function storedEvents(splice: Splice): Sql {
  const { columnChanges, unknown, varying } = splice;
  const all = placesOf(
    splice,
    varying.flatMap(({ columns }) => columns.map(({ id }) => id)),
  );
  const atTheTime = (list: 'reads' | 'checks'): Sql => {
    const cases = columnChanges.toReversed().map(({ clock, comparison }, index) => {
      const isFirst = index === columnChanges.length - 1;
      return sql`when ${isFirst || sql`position >= ${timeOf(splice, clock)}`} then ${placesOf(splice, comparison[list])}`;
    });
    // What is past, or not known to be wrong, keeps all its values.
    const keepsAll = list === 'reads' && (unknown !== undefined || sql`until < ${timeOf(splice, splice.clock)}`);
    return sql`case when ${keepsAll} then ${all} ${join(cases, ' ')} else ${all} end`;
  };
  return sql`
    select *, 0 as tie, ${atTheTime('reads')} as reads, ${atTheTime('checks')} as checks, null::integer as doubt,
      null::bigint as repeats, row_number() over in_order as place, lag(start) over in_order as boundary
    from (
      select key, row, annals_turn * 2 as step, annals_from as position, annals_until as until, annals_seen as clock,
        annals_at as at, annals_deleted as gone, annals_deleted as leaves_row, annals_start as start
      from keyed
      where annals_turn is not null
      union all
      select key, null, annals_turn * 2 + 1, annals_until, null, annals_ended, null, true, false, annals_end
      from keyed
      where annals_left
    ) as steps
    window in_order as (partition by key order by step)`;
}

function extractEvents(splice: Splice): Sql[] {
  const { table, comparison, updatedAt, unknown, next } = splice;
  const time = timeOf(splice, splice.clock);
  const seenAt = (position: Sql, condition: Sql): Sql => sql`
    select key, row, ${position} as position, 1 as tie, ${time} as clock, annals_at as at, annals_deleted as gone,
      ${observedWith(splice, comparison)}, null::integer as doubt, null::bigint as repeats
    from keyed
    where annals_turn is null and ${condition}`;
  if (!unknown) return [seenAt(time, sql`true`)];

  const isPlaced = updatedAt !== undefined && isMoment(table.timeType);
  const isNewest = sql`(key, annals_at) in (select key, max(annals_at) from keyed where annals_turn is null group by key)`;
  const seen = isPlaced
    ? [
        seenAt(sql`coalesce(annals_at::timestamptz, ${time})`, sql`true`),
        // The key was also there at the extract's own time, which the table may deny.
        ...(comparison.hardDeletes === 'ignore' ? [] : [seenAt(time, sql`annals_at < ${time} and ${isNewest}`)]),
      ]
    : [seenAt(time, sql`true`)];
  if (!next) return seen;
  // A run that nobody knows of may have followed at once, and seen what the table says.
  const following = { clock: splice.clock, comparison, doubtOfRow: unknown, doubtOfAbsence: unknown };
  return seen.flatMap((rows) => [rows, seenAgain(splice, following, sql`(${rows})`, sql`true`)]);
}

function revisited(splice: Splice, revisit: Revisit): Sql {
  const time = timeOf(splice, revisit.clock);
  const moments = sql`(select distinct key, ${time} as position from ranked)`;
  const isNext = revisit === splice.next;
  const isNoEvent = sql`(last.position is distinct from ${time} and ${isNext || sql`not last.gone`})`;
  return seenAgain(splice, revisit, moments, isNoEvent);
}

/** For each `key` and `position` of `moments`, what the table says that the observation saw there. */
function seenAgain(splice: Splice, revisit: Omit<Revisit, 'runId'>, moments: Sql, condition: Sql): Sql {
  const { table, updatedAt } = splice;
  const { clock, comparison, doubtOfRow, doubtOfAbsence } = revisit;
  const time = timeOf(splice, clock);
  const numberOf = (doubt: string | undefined): Sql =>
    sql`${doubt === undefined ? null : doubtsOf(splice).indexOf(doubt)}::integer`;
  return sql`
    select moment.key, last.row, moment.position, 2, ${time}, ${updatedAt ? sql`last.at` : clockOf(table.timeType, time)},
      last.gone is not false, ${observedWith(splice, comparison)},
      case when last.gone is not false then ${numberOf(doubtOfAbsence)} else ${numberOf(doubtOfRow)} end,
      coalesce(last.place, 0)
    from ${moments} as moment
    left join (select *, lead(position) over (partition by key order by place) as following from stored) as last
      on last.key = moment.key and last.position <= moment.position and (following is null or following > moment.position)
    where ${condition} and ${comparison.hardDeletes !== 'ignore' || sql`not last.gone`}`;
}

/** The columns from `leaves_row` to `boundary` of an event that the table does not hold. */
function observedWith(splice: Splice, { hardDeletes, reads, checks }: Comparison): Sql {
  const noTime = sql`null::${raw(splice.table.timeType)}`;
  return sql`
    ${hardDeletes === 'new_record'} as leaves_row, ${placesOf(splice, reads)} as reads, ${placesOf(splice, checks)} as checks,
    null::bigint as place, ${noTime} as start, ${noTime} as boundary`;
}

/** The places in `varying` of those of these columns that are there. */
function placesOf({ varying }: Splice, ids: readonly number[]): Sql {
  const places = varying.flatMap(({ columns }, index) => (columns.some(({ id }) => ids.includes(id)) ? index : []));
  return sql`${`{${places.join()}}`}::integer[]`;
}
