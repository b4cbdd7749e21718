import { z } from 'zod';
import type { Cell, Column, Database, Settings } from '../database/database.js';
import { widerType } from '../history/column-types.js';
import { HistoryTable } from '../history/history-table.js';
import type { ReportNode } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import { inCalendarOrder } from '../reports/read/calendar-order.js';
import { refuseNames, resolveConfig } from '../reports/record/rows-table.js';
import { differenceSchema, type Figures, figuresOf, isFigure } from '../reports/replay/figures.js';
import { comparisonQuery, GROUP, type ReportSides } from './comparison-query.js';
import type { Planning } from './logic.js';

const MOST_ROWS_OF_PERIOD = 1000;

/** A period that would get a new version. Its figures go from the latest version to the planned rows. */
export interface PlannedPeriod extends Figures {
  readonly period: readonly Cell[];
  /** Whether any of its versions is approved. */
  readonly approved: boolean;
  /** It is approved, and the planned figures are not the approved ones. */
  readonly restated: boolean;
  /** It is restated, and not by less than the report's `materiality`. */
  readonly material: boolean;
  /** Null for a new period. */
  readonly latestVersion: number | null;
  readonly approvedVersion: number | null;
  /** How many more of its rows differ than are listed. */
  readonly rowsLeftOut: number;
  /** Its planned rows repeat a key, which a build refuses. */
  readonly repeatsKey: boolean;
}

const periodSchema = z.object({
  spelling: z.string(),
  values: z.array(z.string().nullable()),
  version: z.number().nullable(),
  approved: z.number().nullable(),
  isImmaterial: z.boolean(),
  repeatsKey: z.boolean(),
});

type Difference = z.infer<typeof differenceSchema>;

/** The periods that would get a new version, approved ones first. */
export async function compareReport(
  report: ReportNode,
  { context, relations }: Planning,
  sides: ReportSides,
): Promise<PlannedPeriod[]> {
  const { table, planned, underRecordedLogic } = sides;
  const incoming = planned.columns.filter(({ name }) => !name.startsWith('annals_'));
  refuseNames(report, incoming);
  const config = resolveConfig(report, incoming, table?.last, context.project.manifest.timezone);
  const stored = table ? HistoryTable.of(table).dataColumns : [];
  const types = new Map<string, string>();
  for (const { name, type } of [...stored, ...incoming]) types.set(name, widerType(types.get(name) ?? type, type));
  for (const { name, type } of underRecordedLogic?.columns ?? []) {
    if (types.has(name)) types.set(name, widerType(types.get(name) ?? type, type));
  }
  const all = [...types].map(([name, type]) => ({ name, type })).filter(({ name }) => !config.ignore.includes(name));
  const columns = all.filter(({ name }) => !config.period.includes(name) || config.rowKey.includes(name));
  const isKey = ({ name, type }: Column): boolean =>
    config.rowKey.length > 0 ? config.rowKey.includes(name) : !isFigure(type);

  const query = comparisonQuery(sides, config, { all, columns, isKey });
  const statement = await secretsOf(context.project).revealStored(relations.over(query.text));
  // The planner knows nothing of the rows of a common table expression, and would loop over one for each row of another.
  const settings = { ...context.settings, enable_nestloop: 'off', jit: 'off' };
  // As a dry run, the statement starts again when it is in someone's way.
  const { periods, groups } = await context.database.dryRun((database) => readGroups(database, statement, settings));

  const listed = periods.flatMap(
    ({ spelling, values, version, approved, isImmaterial, repeatsKey }): PlannedPeriod[] => {
      const group = groups.get(`latest ${spelling}`);
      if (!group) return [];
      const restated = approved !== null && (approved === version || groups.has(`approved ${spelling}`));
      return [
        {
          period: values,
          approved: approved !== null,
          restated,
          material: restated && !isImmaterial,
          latestVersion: version,
          approvedVersion: approved,
          ...figuresOf(group.kept.map(withoutGroup), columns, isKey),
          rowsLeftOut: group.count - group.kept.length,
          repeatsKey,
        },
      ];
    },
  );
  const byCalendar = inCalendarOrder(
    listed.map(({ period }, index) => ({ id: `${index}`, values: [...period], spellings: [] })),
  );
  const ordered = byCalendar?.flatMap(({ id }) => listed[Number(id)] ?? []) ?? listed;
  return ordered.sort((one, other) => Number(other.approved) - Number(one.approved));
}

async function readGroups(
  database: Database,
  statement: string,
  settings: Settings,
): Promise<{ periods: z.infer<typeof periodSchema>[]; groups: Map<string, { kept: Difference[]; count: number }> }> {
  const periods: z.infer<typeof periodSchema>[] = [];
  const groups = new Map<string, { kept: Difference[]; count: number }>();
  for await (const { rows } of database.read(statement, { settings })) {
    for (const [text] of rows) {
      const row = z.union([periodSchema, differenceSchema]).parse(JSON.parse(text ?? 'null'));
      if ('spelling' in row) periods.push(row);
      // A row whose floats moved only in their last digits comes with no change.
      else if (!row.before || !row.after || row.changes.length > 0) {
        const name = (row.before ?? row.after ?? []).slice(0, GROUP.length).join(' ');
        const group = groups.get(name) ?? { kept: [], count: 0 };
        if (group.count++ < MOST_ROWS_OF_PERIOD) group.kept.push(row);
        groups.set(name, group);
      }
    }
  }
  return { periods, groups };
}

function withoutGroup({ before, after, changes, cause }: Difference): Difference {
  return {
    before: before?.slice(GROUP.length) ?? null,
    after: after?.slice(GROUP.length) ?? null,
    changes: changes.map((change) => ({ ...change, at: change.at - GROUP.length })),
    cause,
  };
}
