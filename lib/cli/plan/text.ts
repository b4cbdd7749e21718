import type { FigurePlan, PlannedReport } from '../../plan/plan.js';
import { periodName } from '../../reports/read/periods.js';
import { formatTable } from '../table.js';
import { type Paint, printable } from '../terminal.js';
import { LEGEND, statusOf, summaryOf, tableOf } from './wording.js';

export function planAsText(plan: FigurePlan, paint: Paint): string {
  const isSplit = plan.reports.some(({ periods }) => periods.some((period) => tableOf(period).isSplit));
  return [
    ...plan.reports.flatMap((report) => sectionsOf(report, plan.timezone, paint)),
    ...(isSplit ? [paint('dim', LEGEND)] : []),
    paint('bold', summaryOf(plan)),
  ].join('\n\n');
}

function sectionsOf({ name, periods, warnings, error }: PlannedReport, timezone: string, paint: Paint): string[] {
  return [
    ...periods.map((period) => {
      const { header, rows, more } = tableOf(period);
      const subject = printable(period.period.length > 0 ? `${name}, ${periodName(period.period, timezone)}` : name);
      const title = `${paint('bold', subject)}: ${paint(period.material ? 'red' : 'dim', statusOf(period))}`;
      return [title, formatTable(header, rows, paint), ...(more ? [more] : [])].join('\n');
    }),
    ...warnings.map((warning) => `${paint('yellow', 'warning:')} ${printable(`${name}: ${warning}`)}`),
    ...(error ? [`${paint('red', 'error:')} ${printable(`${name}: ${error.message}`)}`] : []),
  ];
}
