import { join, json, type Sql, sql } from '../../database/sql.js';
import type { Range, Thresholds } from '../../project/contract.js';
import { describeRange } from '../ranges.js';
import type { RuleResult } from '../report.js';

/** What a rule measures, by the ids that `Measures` gave, and the thresholds for it. */
export interface Measurement extends Thresholds {
  /** Begins the sentence about a rule that is broken: `The number of rows`. */
  readonly what: string;
  /** A measure that is not a number says why there is none, and makes the rule an error. */
  readonly measure: string;
  /** Given for a percentage: the measure of the rows in scope. */
  readonly whole?: string | undefined;
  readonly unit?: string;
  /** For a measure that is null. */
  readonly ifNull?: Pick<RuleResult, 'outcome' | 'message'>;
  /** A query of one jsonb array of texts for each offending row. */
  readonly samples?:
    | { readonly columns: readonly string[]; readonly query: Sql; readonly authored: boolean }
    | undefined;
}

/** A result as far as it is known beforehand, and the SQL that gives the rest. */
export interface PlannedRule {
  readonly result: Omit<RuleResult, 'outcome'> & Partial<RuleResult>;
  readonly needs?: readonly string[];
  /** Takes the measures as `$1`, and gives a jsonb object. */
  readonly judge?: string;
  readonly samples?: { readonly sql: string; readonly authored: boolean } | undefined;
}

const MOST_SAMPLES = 5;
const NO_ROWS = { outcome: 'pass', message: 'No rows are in scope.' };

export function planMeasuredRule(result: PlannedRule['result'], measurement: Measurement): PlannedRule {
  const {
    what,
    measure,
    whole,
    must,
    should,
    samples,
    ifNull = { outcome: 'error', message: 'It gave null.' },
  } = measurement;
  const unit = whole ? '%' : (measurement.unit ?? '');
  const breach = (range: Range | undefined, outcome: string): Sql[] => {
    if (!range) return [];
    const ending = `${unit}, and should be ${describeRange(range, unit)}.`;
    const message = sql`${`${what} is `} || shown || ${ending}`;
    return [
      sql`when not ${holds(range)} then jsonb_build_object('value', shown, 'outcome', ${outcome}, 'message', ${message})`,
    ];
  };
  // The part is compared with a share of the whole, so that a percentage is never rounded.
  const judge = sql`
    select case
      when measured is null then ${json(ifNull)}
      when part is null then jsonb_build_object('outcome', 'error', 'message', 'It gave ' || measured || '.')
      when whole = 0 then ${json(NO_ROWS)}
      ${join([...breach(must, result.blocking ? 'fail' : 'warn'), ...breach(should, 'warn')], '\n')}
      else jsonb_build_object('value', shown, 'outcome', 'pass')
    end
    from (select $1->>${measure}, ${whole ? sql`($1->>${whole})::numeric` : 1}) as given (measured, whole),
      lateral (select substring(measured from '^-?[0-9][-+.0-9e]*$')::numeric * ${whole ? 100 : 1}) as exact (part),
      lateral (select trim_scale(${whole ? sql`round(part / nullif(whole, 0), 10)` : sql`part`})::text) as written (shown)`;
  const range = must ?? should;
  return {
    result: { ...result, expected: range && describeRange(range, unit) },
    needs: whole ? [measure, whole] : [measure],
    judge: judge.text,
    samples: samples && {
      authored: samples.authored,
      sql: sql`
        select jsonb_build_object('columns', ${json(samples.columns)}, 'rows', jsonb_agg(sample))
        from (${samples.query} limit ${MOST_SAMPLES}) as annals_samples (sample)
        having count(*) > 0`.text,
    },
  };
}

function holds({ min, max, minOpen, maxOpen, negated }: Range): Sql {
  const ends = [
    ...(min === undefined ? [] : [sql`part ${minOpen ? sql`>` : sql`>=`} ${min}::numeric * whole`]),
    ...(max === undefined ? [] : [sql`part ${maxOpen ? sql`<` : sql`<=`} ${max}::numeric * whole`]),
  ];
  return sql`((${join(ends, ' and ')}) <> ${Boolean(negated)})`;
}
