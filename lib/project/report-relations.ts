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

export function viewRelation({ schema, name }: Relation, view: ReportView): Relation {
  return { schema, name: viewName(name, view) };
}

/** A report whose name is too long for the view of its restatements goes without it, since a report cannot be renamed. */
export function viewsOf(main: Relation): ReportView[] {
  return REPORT_VIEWS.filter(
    (view) => view !== 'restatements' || Buffer.byteLength(viewName(main.name, view)) <= LONGEST_NAME_BYTES,
  );
}

/** The table and all views. */
export function relationsOfReport(main: Relation): Relation[] {
  return [...viewsOf(main).map((view) => viewRelation(main, view)), { ...main, name: main.name + ROWS_SUFFIX }];
}
