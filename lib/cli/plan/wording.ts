/** What a plan says, in the terminal and in Markdown alike. */
import type { Row } from '../../database/database.js';
import { counted } from '../../files/text/counted.js';
import type { PlannedPeriod } from '../../plan/compare-report.js';
import type { FigurePlan } from '../../plan/plan.js';
import type { RowChange } from '../../reports/replay/figures.js';
import { signed, splitCells } from '../table.js';

const LINES_OF_PERIOD = 30;

export const LEGEND =
  'From data: what the logic of the last build makes of the data as it is now. From logic: the rest.';

export interface PeriodTable {
  readonly header: readonly string[];
  readonly rows: readonly Row[];
  /** Set if some changes are not shown. */
  readonly more: string | undefined;
  readonly isSplit: boolean;
}

export function summaryOf({ restated, material, reports }: FigurePlan): string {
  const moved = reports.flatMap(({ periods }) => periods).length;
  const failed = reports.filter(({ error }) => error).length;
  const sentences = [
    failed > 0 && `${counted(failed, 'report')} would fail.`,
    material > 0 && `${counted(material, 'approved period')} would be restated.`,
    restated > material && `${counted(restated - material, 'approved period')} would move by less than materiality.`,
    moved > restated &&
      `${counted(moved - restated, restated > 0 ? 'other period' : 'period')} would get a new version.`,
    failed === 0 && moved > 0 && restated === 0 && 'No approved period would be restated.',
  ];
  return sentences.filter(Boolean).join(' ') || 'No recorded figure would move.';
}

export function statusOf(period: PlannedPeriod): string {
  return versionStatusOf(period) + (period.restated && !period.material ? ', below materiality' : '');
}

function versionStatusOf({ restated, latestVersion, approvedVersion }: PlannedPeriod): string {
  if (latestVersion === null) return 'new';
  if (approvedVersion === null) return `from version ${latestVersion}, not approved`;
  if (approvedVersion === latestVersion) return `restates version ${approvedVersion}, which is approved`;
  const approved = `version ${approvedVersion}, which is approved`;
  return `from version ${latestVersion}, ${restated ? `restates ${approved}` : `back to ${approved}`}`;
}

/** A line for each value that would change, come or go. The split is shown only where data has a part. */
export function tableOf({ changes, added, removed, rowsLeftOut }: PlannedPeriod): PeriodTable {
  const all = [...changes, ...added, ...removed];
  const isSplit = all.some(({ cause }) => cause === 'data' || cause === 'both');
  const split: typeof splitCells = (...change) => (isSplit ? splitCells(...change) : []);
  const linesOf = ({ key, row, cause }: RowChange, change: 'added' | 'removed'): Row[] => {
    const values = Object.entries(row).filter(([column, value]) => !Object.hasOwn(key, column) && value !== null);
    return (values.length > 0 ? values : [['', '']]).map(([column = '', value = '']) => [
      ...Object.values(key),
      column,
      ...(change === 'added' ? ['', value] : [value, '']),
      `row ${change}${isSplit && cause ? ` by ${cause}` : ''}`,
      ...split(null),
    ]);
  };
  const rows = [
    ...changes.map(({ key, column, from, to, change, cause, data, logic }) => [
      ...Object.values(key),
      column,
      from,
      to,
      change === null ? '' : signed(change),
      ...split(cause, data, logic),
    ]),
    ...added.flatMap((row) => linesOf(row, 'added')),
    ...removed.flatMap((row) => linesOf(row, 'removed')),
  ];
  const header = [...Object.keys(all[0]?.key ?? {}), 'figure', 'from', 'to', 'change'];
  const hidden = Math.max(0, rows.length - LINES_OF_PERIOD);
  return {
    header: isSplit ? [...header, 'from data', 'from logic'] : header,
    rows: rows.slice(0, LINES_OF_PERIOD),
    more: hidden > 0 ? `… and ${rowsLeftOut > 0 ? 'at least ' : ''}${hidden + rowsLeftOut} more.` : undefined,
    isSplit,
  };
}
