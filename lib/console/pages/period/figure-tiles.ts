import type { Cell } from '../../../database/database.js';
import type { Version } from '../../../ledger/report-versions.js';
import { exactSum, isDecimal, isZero } from '../../decimal.js';
import { figure, percentChange, signed } from '../../frame/format.js';
import { type Content, html } from '../../frame/html.js';
import { tiles } from '../../frame/parts.js';
import type { Total } from './totals.js';

/** Each headline figure of a version, and how far it is from that of another. */
export function figureTiles(totals: readonly Total[], from: Version | undefined, to: Version): Content {
  const each = totals.map((total) => ({
    label: `${total.name} in version ${to.version}`,
    value: figure(total.of(to)),
    detail: from && describeMove(total.of(from), total.of(to), from),
  }));
  return each.length > 0 && tiles(each);
}

export function describeMove(earlier: Cell, later: Cell, { version }: Version): Content {
  if (!isDecimal(earlier) || !isDecimal(later)) return html`${figure(earlier)} in version ${version}`;
  const change = exactSum([later], [earlier]);
  if (isZero(change)) return `As in version ${version}`;
  const percent = percentChange(change, earlier);
  return html`<b>${figure(change, signed)}</b>${percent && ` (${percent})`} from ${figure(earlier)} in version ${version}`;
}
