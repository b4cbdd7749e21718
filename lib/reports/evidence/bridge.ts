/** How each figure's total got from one version of a period to the next, for the evidence. */
import { writeFile } from 'node:fs/promises';
import { join as joinPath } from 'node:path';
import { z } from 'zod';
import { type Cell, isLostConnectionState, SqlError } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import { writeCsv } from '../../files/csv/export.js';
import { readJson } from '../../ledger/json-queries.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import type { SearchControls } from '../causes/budget.js';
import { describeChange, describeKey, describeRows, searchNotes } from '../causes/describe-causes.js';
import { cell } from '../digest.js';
import type { ReportPeriod } from '../read/periods.js';
import type { Provenance } from '../read/provenance.js';
import { type Explanation, explain } from '../replay/explain.js';
import { comparisonOf, decimalOf, isFigure } from '../replay/figures.js';
import { BOM } from './fixed-files.js';

/** An explanation is held in memory, so larger versions get only their totals. */
const MOST_EXPLAINED_ROWS = 200_000;
const COLUMNS = ['figure', 'part', 'input', 'row', 'change', 'line', 'amount'] as const;

const totalsSchema = z.object({ from: z.string(), rest: z.string(), to: z.string() });

/** `change` is what changed in the input's `row`, and `line` the report's row that it moved. */
type BridgeLine = Partial<Record<(typeof COLUMNS)[number], Cell>>;

/** Writes bridge.json and bridge.csv. */
export async function writeBridge(
  reportPeriod: ReportPeriod,
  [from, to]: readonly [Provenance, Provenance],
  folder: string,
  controls: SearchControls,
): Promise<void> {
  const outcome = await tryToExplain(reportPeriod, from, to, controls);
  const explanation = typeof outcome === 'string' ? null : outcome;
  const whyNotSplit = typeof outcome === 'string' ? [outcome] : outcome.obstacles.map(({ message }) => message);
  const { columns, isKey, before, after } = comparisonOf(reportPeriod, from, to, undefined);

  const lines: BridgeLine[] = [];
  for (const { name: figure, type } of columns.filter((column) => isFigure(column.type) && !isKey(column))) {
    const ofData = dataLines(explanation, figure);
    const total = sql`coalesce(sum(${decimalOf(cell('side', figure), type)}), 0)`;
    const query = sql`
      select jsonb_build_object('from', opening::text, 'rest', (closing - opening - data)::text, 'to', closing::text)
      from (select ${total} from (${before}) as side) as earlier (opening),
        (select ${total} from (${after}) as side) as later (closing),
        (
          select coalesce(sum(value::numeric), 0) from jsonb_array_elements_text(${json(ofData.map(({ amount }) => amount))})
        ) as effects (data)
      where abs(closing - opening - data) < 'Infinity'`;
    for (const totals of await readJson(reportPeriod.session.database, query, totalsSchema)) {
      const rest = whyNotSplit.length > 0 ? { part: 'not split', change: whyNotSplit.join(' ') } : { part: 'logic' };
      lines.push({ figure, part: `version ${from.version.version}`, amount: totals.from });
      for (const line of ofData) lines.push(line);
      lines.push({ figure, ...rest, amount: totals.rest });
      lines.push({ figure, part: `version ${to.version.version}`, amount: totals.to });
    }
  }
  const notes = explanation ? searchNotes(explanation) : whyNotSplit;
  const bridge = { from: from.version.version, to: to.version.version, notes, lines, explanation };
  const rows = lines.map((line) => COLUMNS.map((name) => line[name] ?? null));
  await writeFile(joinPath(folder, 'bridge.json'), `${JSON.stringify(bridge, null, 2)}\n`);
  await writeFile(joinPath(folder, 'bridge.csv'), BOM + writeCsv(COLUMNS, rows));
}

/** Or why not. The rows and approvals are evidence without it. */
async function tryToExplain(
  { session, report, period }: ReportPeriod,
  { version: from }: Provenance,
  { version: to }: Provenance,
  controls: SearchControls,
): Promise<Explanation | string> {
  if (Math.max(from.rows, to.rows) > MOST_EXPLAINED_ROWS)
    return `A version has over ${MOST_EXPLAINED_ROWS} rows. Use annals explain.`;
  const request = { report: report.name, period: period.values, from: `${from.version}`, to: `${to.version}` };
  try {
    return await explain(session, request, controls);
  } catch (error) {
    if (!(error instanceof SqlError) || isLostConnectionState(error.fields.sqlState)) throw error;
    return `The versions could not be replayed: ${secretsOf(session.project).hide(error.message)}.`;
  }
}

function dataLines(explanation: Explanation | null, figure: string): BridgeLine[] {
  return (explanation?.causes ?? []).flatMap((cause) => {
    const source = { input: cause.input, row: describeRows(cause), change: describeChange(cause).join('; ') };
    return cause.effects
      .filter(({ column, change }) => column === figure && change !== null)
      .map(({ key, change }) => {
        const line = Object.keys(key).length > 0 ? describeKey(key) : null;
        return { figure, part: 'data', ...source, line, amount: change };
      });
  });
}
