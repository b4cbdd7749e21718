import { z } from 'zod';
import type { Cell, Column } from '../../database/database.js';
import { join, json, raw, type Sql, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { jsonOrUndefined } from '../../files/text/json.js';
import { STORABLE_TEXT } from '../../files/text/storable.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isNumber } from '../../history/column-types.js';
import { hasZone, isMoment } from '../../history/conversions.js';
import type { TableRecord } from '../../ledger/batches.js';
import { readJson } from '../../ledger/json-queries.js';
import { versionsQuery } from '../../ledger/report-versions.js';
import { cell, sortKey, valueText } from '../digest.js';
import { anyRowOf, findReport, periodColumns, type ReportSession, timezoneOf } from '../report-table.js';
import { monthsMeantBy, normalizeText, timesMeantBy, timeTexts, withLocalTimes } from './written-times.js';

const PERIODS_SHOWN = 12;

const valuesSchema = z.array(z.string().nullable());

const periodSchema = z.object({
  /** As `annals.report_versions` has it. */
  id: z.string(),
  values: valuesSchema,
  /** For each column, the other ways to write its value. */
  spellings: z.array(valuesSchema),
});

export type Period = z.infer<typeof periodSchema>;

/** One period of a report, with the session that reads it. */
export interface ReportPeriod {
  readonly session: ReportSession;
  readonly report: TableRecord;
  readonly period: Period;
}

/** A value for each period column, or all in one text: separated by commas or slashes, or as a JSON array. */
export type PeriodName = string | readonly Cell[];

export function periodName(values: readonly Cell[], timezone: string): string {
  return values.length === 0 ? 'all' : withLocalTimes(values.map((value) => value ?? 'null').join(', '), timezone);
}

/** The values as people should read them. */
export function localValues(values: readonly Cell[], timezone: string): Cell[] {
  return values.map((value) => value && withLocalTimes(value, timezone));
}

/** The JSON array of text that names the period of these values. It must run under CANONICAL_SETTINGS. */
export function spellPeriod(columns: readonly Column[], valueIn: (column: Column, index: number) => Sql): Sql {
  const parts = columns.map((column, index) => spellPart(valueIn(column, index), column.type));
  return sql`to_jsonb(array[${join(parts)}]::text[])::text`;
}

/** The text stays the same through most widenings of the type: 2022.0 gives 2022, and a midnight gives its date. */
function spellPart(value: Sql, type: string): Sql {
  if (isNumber(type)) return sql`trim_scale(${value}::text::numeric)::text`;
  if (isMoment(type) && !hasZone(type)) return sql`regexp_replace(${value}::text, ' 00:00:00$', '')`;
  return valueText(value, type);
}

/** In the order of their values. With `only`, just the one that has exactly these. */
export function listPeriods(
  { database, project }: ReportSession,
  report: TableRecord,
  only?: readonly Cell[],
): Promise<Period[]> {
  const columns = periodColumns(report.last);
  const spellings = columns.map(({ name, type }) => {
    const value = cell('stored', name);
    const times = hasZone(type)
      ? timeTexts(value, project.manifest.timezone)
      : isMoment(type)
        ? [sql`to_char(${value}::timestamp, 'YYYY-MM-DD HH24:MI:SS')`]
        : [];
    return sql`jsonb_build_array(${join([spellPart(value, type), ...times])})`;
  });
  const isWanted = only ? sql`period = (${json(only)})::text` : sql`true`;
  const order = columns.map((column) => sortKey('stored', column));
  const periods = sql`
    select jsonb_build_object(
      'id', periods.period, 'values', periods.period::jsonb, 'spellings', jsonb_build_array(${join(spellings)})
    )
    from (select distinct period from (${versionsQuery(report.id)}) as versions where ${isWanted}) as periods
    left join lateral ${anyRowOf(report.relation, raw('periods.period'))} as stored on true
    order by ${join([...order, raw('periods.period')])}`;
  return readJson(database, periods, periodSchema);
}

/** A whole-table report needs no `wanted`. */
export async function findReportPeriod(
  session: ReportSession,
  reportName: string,
  wanted: PeriodName = '',
): Promise<ReportPeriod> {
  const report = await findReport(session, reportName);
  const mayBeExact = typeof wanted !== 'string' && wanted.every((value) => STORABLE_TEXT.test(value ?? ''));
  const [exact] = mayBeExact ? await listPeriods(session, report, wanted) : [];
  return { session, report, period: exact ?? pickPeriod(report, await listPeriods(session, report), wanted) };
}

/** The one period that a person means. An exact spelling goes before one that differs in case, spaces or format. */
export function pickPeriod(report: TableRecord, periods: readonly Period[], wanted: PeriodName): Period {
  const columns = periodColumns(report.last);
  const timezone = timezoneOf(report);
  const candidates = typeof wanted === 'string' ? possibleValues(wanted, columns.length) : [wanted];
  const written = typeof wanted === 'string' ? wanted : periodName(wanted, timezone);
  const fitting = (fits: (period: Period, candidate: readonly Cell[]) => boolean): Period[] =>
    periods.filter((period) =>
      candidates.some((candidate) => candidate.length === columns.length && fits(period, candidate)),
    );

  let matches = fitting(({ values }, candidate) => values.every((value, index) => value === candidate[index]));
  if (matches.length === 0) matches = periods.filter(({ values }) => periodName(values, timezone) === written);
  if (matches.length === 0) {
    matches = fitting(({ values, spellings }, candidate) =>
      columns.every(({ type }, index) => {
        const meant = possibleTexts(candidate[index] ?? 'null', type);
        const known = values[index] === null ? ['null', ''] : [values[index], ...(spellings[index] ?? [])];
        return known.some((spelling) => typeof spelling === 'string' && meant.includes(normalizeText(spelling)));
      }),
    );
  }

  const [match, another] = matches;
  if (match && !another) return match;
  if (match) {
    throw new UsageError(
      'ambiguous_period',
      `"${written}" fits several periods of ${report.name}. Write one exactly: ${matches.map(({ id }) => id).join(' or ')}`,
    );
  }
  const names = periods.map(({ values }) => periodName(values, timezone));
  const more = names.length > PERIODS_SHOWN ? `, and ${names.length - PERIODS_SHOWN} more` : '';
  const shown = names.slice(-PERIODS_SHOWN).map((name) => `"${name}"`);
  const problem =
    wanted === ''
      ? `An argument is missing: the report ${report.name} needs a period, before any version.`
      : `The report ${report.name} has no period "${written}".${didYouMean(written, names)}`;
  const known = names.length > 0 ? `It has ${shown.join(', ')}${more}.` : 'It has had no rows yet.';
  throw new UsageError('unknown_period', `${problem} ${known}`);
}

function possibleValues(text: string, columnCount: number): (readonly Cell[])[] {
  if (columnCount === 0) return ['', 'all', '[]'].includes(normalizeText(text)) ? [[]] : [];
  const listed = valuesSchema.safeParse(jsonOrUndefined(text)).data;
  return [[text], text.split(','), text.split('/'), ...(listed ? [listed] : [])];
}

function possibleTexts(text: string, type: string): string[] {
  const normalized = normalizeText(text);
  const day = /^\d{4}-\d\d$/.test(normalized) ? `${normalized}-01` : normalized;
  if (isMoment(type)) {
    const times = timesMeantBy(day);
    if (times.length < 2) return [normalized, ...times];
    const days = times.map((time) => time.slice(0, 10)).join(' or ');
    throw new UsageError('ambiguous_period', `"${text}" may be ${days}. Write the year first.`);
  }
  if (isNumber(type)) return [normalized.replace(/^\+?0*(?=\d)/, '').replace(/\.0*$|(?<=\.\d*[1-9])0+$/, '')];
  return [normalized, day, ...monthsMeantBy(normalized)];
}
