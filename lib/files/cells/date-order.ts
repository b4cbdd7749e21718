import { type DateOrder, howToSet } from '../table/settings.js';
import { cellError, type FileColumn } from './column.js';
import { findDateOrder } from './dates.js';

/** The order that is set, or that the column shows. Nothing if no cell needs one. */
export function dateOrderOf(column: FileColumn): DateOrder | undefined {
  const { options, lines } = column.table;
  if (options.dateOrder) return options.dateOrder;
  const found = findDateOrder(column.cells);
  if ('order' in found) return found.order;
  const setting = `${howToSet(options.use, 'date_order', 'dmy')} (mdy for month first)`;
  if ('inDoubt' in found) {
    const problem = `may have its day or its month first. Write dates as 2026-01-31, or ${setting}.`;
    throw cellError(column, found.inDoubt, 'ambiguous_date', problem);
  }
  const { dayFirst, monthFirst } = found;
  const other = dayFirst === monthFirst ? 'dots mean' : `line ${lines[dayFirst]} has`;
  const problem = `has its month first, but ${other} the day first. Write the whole column in one order, and if need be ${setting}.`;
  throw cellError(column, monthFirst, 'ambiguous_date', problem);
}
