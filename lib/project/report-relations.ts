/** The names of a report's table and views. Each is the report's name and a suffix. */
import type { Relation } from '../database/sql.js';

export const LONGEST_NAME_BYTES = 63;

export const ROWS_SUFFIX = '_rows';

const VIEW_SUFFIXES = { all: '', approved: '_approved', current: '_current', restatements: '_restatements' };

export type ReportView = keyof typeof VIEW_SUFFIXES;

export const REPORT_VIEWS = Object.keys(VIEW_SUFFIXES) as ReportView[];

export function viewName(report: string, view: ReportView): string {
  return report + VIEW_SUFFIXES[view];
}

/** The longest names lose the end of `_restatements`. PostgreSQL cuts a name in a query likewise, so the whole one works. */
export function viewRelation({ schema, name }: Relation, view: ReportView): Relation {
  const room = Math.max(LONGEST_NAME_BYTES - Buffer.byteLength(name), VIEW_SUFFIXES.approved.length);
  return { schema, name: name + VIEW_SUFFIXES[view].slice(0, room) };
}

/** The table and all views. */
export function relationsOfReport(main: Relation): Relation[] {
  return [...REPORT_VIEWS.map((view) => viewRelation(main, view)), { ...main, name: main.name + ROWS_SUFFIX }];
}
