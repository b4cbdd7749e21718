/**
 * The period as the old logic gives it in each state. `annals_states` keeps the cells that differ from the earlier
 * version's. Rows that share a key count as one, with their figures summed. Cell 1 of a row is how many they are.
 */
import { z } from 'zod';
import type { Cell, Column, Database } from '../../database/database.js';
import { CANONICAL_SETTINGS } from '../../database/settings.js';
import { allOf, join, json, raw, type Sql, sql } from '../../database/sql.js';
import { isNumber, isText } from '../../history/column-types.js';
import { isMoment } from '../../history/conversions.js';
import { readJson } from '../../ledger/json-queries.js';
import { cell, valueText } from '../digest.js';
import { noiseShare } from '../float-noise.js';
import type { ReportPeriod } from '../read/periods.js';
import { type Comparison, decimalOf, isFigure } from '../replay/figures.js';
import { rerunRows } from '../replay/replay.js';
import { RERUN_ROWS, type Rerun } from '../replay/rerun.js';
import { periodColumns } from '../report-table.js';
import { APPLIED } from './changed-rows.js';
import type { Range } from './search.js';

/** The earlier version as it is stored. It differs from state 0 only through an input's new types or other history. */
export const STORED = -1;
const TRIAL = -2;
const SUCCEEDED = 'annals_causes.succeeded';

export interface Effect {
  /** Of the report's row. */
  readonly key: Readonly<Record<string, Cell>>;
  /** Null for a row that came or went and has no value beside its key. `from` and `to` then count its copies. */
  readonly column: string | null;
  /** Of a number. A NULL or an absent row counts as 0. */
  readonly change: Cell;
  /** The value just before the cause was applied, and just after. */
  readonly from: Cell;
  readonly to: Cell;
}

/** Several ranges may count towards one cause. */
export interface CauseRange extends Pick<Range, 'from' | 'to'> {
  readonly cause: number;
}

const text = z.string().nullable();
const effectSchema = z.object({
  cause: z.number(),
  key: z.array(text),
  at: z.number(),
  change: text,
  from: text,
  to: text,
});
const sizeSchema = z.object({ size: text, cells: z.number() });
const outcomeSchema = z.object({ succeeded: z.boolean(), sizes: z.array(sizeSchema) });

export class States {
  readonly #database: Database;
  readonly #keys: readonly Column[];
  readonly #values: readonly Column[];
  #isFiltered = true;

  /** `onRerun` is called each time that the logic has run. */
  constructor(
    private readonly reportPeriod: ReportPeriod,
    private readonly rerun: Rerun,
    private readonly comparison: Comparison,
    private readonly onRerun: () => void,
  ) {
    this.#database = reportPeriod.session.database;
    this.#keys = comparison.columns.filter(comparison.isKey);
    this.#values = comparison.columns.filter((column) => !comparison.isKey(column));
  }

  /** Takes the rows that the rerun's setup has left for state `last`. */
  async begin(last: number): Promise<void> {
    const { before, after } = this.comparison;
    const statements = [
      sql`create temp table annals_base as ${this.#cellsOf(before)}`,
      sql`create temp table annals_states (state integer, key text[] collate "C", shown text[], at bigint, value text, was text)`,
      sql`create index on pg_temp.annals_states (state)`,
      sql`analyze pg_temp.annals_base`,
      this.#store(last),
      // As in the data's part, a float that is within noise of the later version takes that version's value.
      sql`
        update pg_temp.annals_states as state set value = later.value
        from (${this.#cellsOf(after)}) as later
        where ${this.comparison.floats.size > 0} and (state.key, state.at) = (later.key, later.at)
          and not ${this.#differs(raw('state.at'), raw('state.value'), raw('later.value'))}`,
    ];
    await this.#database.execute(
      statements.map((statement) => statement.text),
      { settings: CANONICAL_SETTINGS },
    );
  }

  async rangeOf(from: number, to: number): Promise<Range> {
    const [size] = await readJson(this.#database, sql`select ${this.#size(from, to)}`, sizeSchema);
    return rangeWith(from, to, size);
  }

  /** Runs the logic in state `at`. Nothing if it fails there. */
  async split({ from, to }: Pick<Range, 'from' | 'to'>, at: number): Promise<[Range, Range] | undefined> {
    const attempt = async (): Promise<z.infer<typeof outcomeSchema>> => {
      const scripts = [this.#run(at, at, []), this.#outcome([this.#size(from, at), this.#size(at, to)])];
      const { rows } = await this.#database.execute(
        scripts.map((script) => script.text),
        { settings: { [SUCCEEDED]: 'false' } },
      );
      this.onRerun();
      return outcomeSchema.parse(JSON.parse(rows[0]?.[0] ?? 'null'));
    };
    let outcome = await attempt();
    if (!outcome.succeeded && this.#isFiltered) {
      // The filter can make the planner compute the period of rows that the logic would have left out first.
      this.#isFiltered = false;
      outcome = await attempt();
      this.#isFiltered = !outcome.succeeded;
    }
    return outcome.succeeded ? [rangeWith(from, at, outcome.sizes[0]), rangeWith(at, to, outcome.sizes[1])] : undefined;
  }

  /** Whether a state that has been run gives the same rows after these edits of the inputs, which are taken back. */
  async isSameAfter(edits: readonly Sql[], state: number): Promise<boolean> {
    const options = { settings: { [SUCCEEDED]: 'false' }, setup: [this.#run(TRIAL, state, edits).text] };
    const [outcome] = await readJson(this.#database, this.#outcome([this.#size(state, TRIAL)]), outcomeSchema, options);
    this.onRerun();
    return outcome?.succeeded === true && outcome.sizes[0]?.cells === 0;
  }

  /** The effects of each cause that has any. Causes, and the rows of each, go by their largest effect. They add up to state `last`. */
  async effectsOf(ranges: readonly CauseRange[], last: number): Promise<Map<number, Effect[]>> {
    const change = sql`case when ${this.#isFigure(raw('at'))} then coalesce(after::numeric, 0) - coalesce(before::numeric, 0) end`;
    // Each move starts where the one before it ended, and the last ends at the last state, so no noise of floats is lost.
    const query = sql`
      with moves as (
        select range.cause, range.to as place, key, moved.shown, at,
          lag(moved.after, 1, moved.was) over of_cell as before,
          case
            when lead(range.to) over of_cell is not null then moved.after
            when final.state is null then moved.was
            else final.value
          end as after
        from jsonb_to_recordset(${json(ranges)}) as range (cause integer, "from" integer, "to" integer)
        cross join lateral (${this.#moved(raw('range.from'), raw('range.to'))}) as moved
        left join (select * from pg_temp.annals_states where state = ${last}) as final using (key, at)
        window of_cell as (partition by key, at order by range.to)
      ),
      effects as (
        select cause, key, at, min(shown) as shown, sum(${change}) as change,
          (array_agg(before order by place))[1] as before, (array_agg(after order by place desc))[1] as after
        from moves
        group by cause, key, at
      ),
      kept as (
        select *, count(*) over (partition by cause, key) as of_row
        from effects
        where change <> 0 or (before is null) <> (after is null) or (change is null and before <> after)
      )
      select jsonb_build_object('cause', cause, 'key', shown, 'at', at, 'change', change::text, 'from', before, 'to', after)
      from kept
      where at > 1 or of_row = 1
      order by max(abs(change)) over (partition by cause) desc nulls last, cause,
        max(abs(change)) over (partition by cause, key) desc nulls last, key, at`;

    const effects = new Map<number, Effect[]>();
    for (const { cause, key, at, ...values } of await readJson(this.#database, query, effectSchema)) {
      const ofCause = effects.get(cause) ?? [];
      effects.set(cause, ofCause);
      ofCause.push({
        key: Object.fromEntries(this.#keys.map(({ name }, index) => [name, key[index] ?? null])),
        column: this.#values[at - 2]?.name ?? null,
        ...values,
      });
    }
    return effects;
  }

  /** A block, because on the Data API an error would end the transaction. */
  #run(state: number, applied: number, edits: readonly Sql[]): Sql {
    const { settings, result } = this.rerun;
    const statements = [
      ...edits,
      sql`set local lc_monetary to default`,
      sql`select annals.use_settings(${json({ ...settings, [APPLIED]: String(applied) })})`,
      sql`truncate ${RERUN_ROWS}`,
      sql`insert into ${RERUN_ROWS} select * from (${result}) as rerun where ${this.#isFiltered ? this.#mayBeOfPeriod() : raw('true')}`,
      sql`select annals.use_settings(${json(CANONICAL_SETTINGS)})`,
      this.#store(state),
      sql`select set_config(${SUCCEEDED}, 'true', true)`,
    ];
    const block = sql`
      begin
        perform annals.execute_all(array[${join(statements.map((statement) => sql`${statement.text}`))}]);
      exception when data_exception or cardinality_violation or integrity_constraint_violation or plpgsql_error then
        null;
      end`;
    return sql`do ${block.text}`;
  }

  #outcome(sizes: readonly Sql[]): Sql {
    return sql`
      select jsonb_build_object('succeeded', current_setting(${SUCCEEDED})::boolean, 'sizes', array[${join(sizes)}])`;
  }

  /** A plain comparison, which the planner can apply to the inputs. */
  #mayBeOfPeriod(): Sql {
    const { report, period } = this.reportPeriod;
    return allOf(
      periodColumns(report.last).map(({ name, type }, index) => {
        const value = period.values[index] ?? null;
        const isPlain =
          (isNumber(type) || isMoment(type) || isText(type)) &&
          value === period.spellings[index]?.[0] &&
          this.rerun.columns.some((column) => column.name === name && column.type === type);
        return isPlain && value !== null && sql`${cell('rerun', name)} = ${value}::${raw(type)}`;
      }),
    );
  }

  #cellsOf(rows: Sql): Sql {
    const keyArray = (spell: (value: Sql, type: string) => Sql): Sql =>
      sql`array[${join(this.#keys.map(({ name, type }) => sql`${spell(cell('side', name), type)} collate "C"`))}]::text[]`;
    const values = this.#values.map(({ name, type }) => {
      const spelt = sql`${valueText(cell('side', name), type)} collate "C"`;
      return isFigure(type)
        ? sql`sum(${decimalOf(cell('side', name), type)})::text`
        : sql`string_agg(${spelt}, ', ' order by ${spelt})`;
    });
    return sql`
      select key, shown, at, value
      from (
        select ${keyArray(valueText)} as key, min(${keyArray((value) => sql`${value}::text`)}) as shown,
          array[${join([sql`count(*)::text`, ...values])}] as cells
        from (${rows}) as side
        group by 1
      ) as summed, unnest(cells) with ordinality as cell (value, at)
      where value is not null`;
  }

  #store(state: number): Sql {
    const rows = rerunRows(this.reportPeriod, this.rerun, this.comparison.columns);
    return sql`
      insert into pg_temp.annals_states
      select ${state}, key, coalesce(now.shown, base.shown), at, now.value, base.value
      from (${this.#cellsOf(rows)}) as now
      full join pg_temp.annals_base as base using (key, at)
      where ${this.#differs(raw('at'), raw('now.value'), raw('base.value'))}`;
  }

  /** The cells that differ between two states. */
  #moved(from: Sql, to: Sql): Sql {
    return sql`
      select * from (
        select key, at, coalesce(other.shown, one.shown) as shown, coalesce(one.was, other.was) as was,
          case when one.state is null then other.was else one.value end as before,
          case when other.state is null then one.was else other.value end as after
        from (select * from pg_temp.annals_states where state = ${from}) as one
        full join (select * from pg_temp.annals_states where state = ${to}) as other using (key, at)
      ) as paired
      where ${this.#differs(raw('at'), raw('before'), raw('after'))}`;
  }

  #size(from: number, to: number): Sql {
    const distance = sql`abs(coalesce(after::numeric, 0) - coalesce(before::numeric, 0))`;
    return sql`(
      select jsonb_build_object(
        'size', sum(case when ${this.#isFigure(raw('at'))} then ${distance} else 0 end)::text, 'cells', count(*)
      )
      from (${this.#moved(sql`${from}`, sql`${to}`)}) as moved
    )`;
  }

  #isFigure(at: Sql): Sql {
    const places = this.#values.flatMap(({ type }, index) => (isFigure(type) ? sql`${index + 2}` : []));
    return sql`${at} = any(array[${join(places)}]::integer[])`;
  }

  #differs(at: Sql, one: Sql, other: Sql): Sql {
    const ofFloats = this.#values.flatMap(({ name }, index) => {
      const type = this.comparison.floats.get(name);
      return type
        ? sql`when ${at} = ${index + 2} then not annals.is_float_noise(${one}::float8, ${other}::float8, ${noiseShare(type)})`
        : [];
    });
    return sql`(case
      when ${one} collate "C" is not distinct from ${other} then false
      ${join(ofFloats, ' ')}
      when ${this.#isFigure(at)} then ${one}::numeric is distinct from ${other}::numeric
      else true
    end)`;
  }
}

function rangeWith(from: number, to: number, moved: z.infer<typeof sizeSchema> | undefined): Range {
  const { size = null, cells = 0 } = moved ?? {};
  return { from, to, cells, size: size === null ? null : Math.min(Number(size) || 0, Number.MAX_VALUE) };
}
