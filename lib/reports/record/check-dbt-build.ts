/**
 * A version has the rows of dbt's table and the logic of dbt's manifest. These steps hold the two together: they run that
 * logic again (`dbt-rerun`), and refuse the manifest if it gives other rows for no reason (`dbt-reasons`).
 *
 * PostgreSQL does not keep the time at which a table was built. So a load that began before dbt's build and committed after
 * it is no reason, and the record is refused. And where every period that differs has a reason, an earlier build's files
 * are known only by their date, their counts of rows, and the project's own files.
 */

import type { Column } from '../../database/database.js';
import { ident, join, json, nothing, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { counted } from '../../files/text/counted.js';
import { isOwnColumn, type TableRecord } from '../../ledger/batches.js';
import { lastRecordedBuild, noteRecordedBuild, type RecordedBuild } from '../../ledger/dbt-records.js';
import type { Lineage } from '../../ledger/report-lineages.js';
import type { Run } from '../../ledger/runs.js';
import { attempt, named, optional, refuseIf, run, type Step, warnIf, when } from '../../ledger/steps.js';
import type { DbtReport, Outcome } from '../../project/dbt/built.js';
import type { ReportNode } from '../../project/manifest.js';
import { isView } from '../../project/node-relation.js';
import { cell } from '../digest.js';
import { differingGroups, floatFigures } from '../float-noise.js';
import { snapshotsReadBy } from '../lineage.js';
import { addReason, findReasonsSteps, QUERY_FAULTS, REASONS } from './dbt-reasons.js';
import { type DbtRerun, planDbtRerun } from './dbt-rerun.js';
import { type RowsTable, spellIncomingPeriod } from './rows-table.js';
import { useCanonicalSettings } from './staging.js';

export interface BuildCheck {
  /** They run under the project's settings. */
  readonly rerun: readonly Step[];
  /** They follow those that find the changes. */
  readonly compare: readonly Step[];
}

interface Recording {
  readonly rows: RowsTable;
  /** The model's rows. */
  readonly source: Sql;
  readonly lineage: Lineage;
  readonly logicHash: string;
  readonly snapshots: readonly TableRecord[];
}

const RERUN = raw('pg_temp.annals_dbt_rerun');
const UNMATCHED = raw('pg_temp.annals_unmatched');
const EARLIER = raw('pg_temp.annals_dbt_earlier');
const UNMOVED = raw('pg_temp.annals_unmoved');
const ADVICE = 'Run dbt build, and record the manifest.json and run_results.json that it writes.';

/** How the report ends, if it must not be recorded from this manifest. */
export function outcomeWithoutRecord({ outcome, digest, file }: DbtReport, { request }: Run): Outcome | undefined {
  if (outcome || request.manifestDigest === digest) return outcome;
  const message = `${file} was replaced while this run was under way. Record it in a new run.`;
  return { status: 'error', error: { code: 'manifest_mismatch', message } };
}

export async function checkDbtBuild(
  node: ReportNode,
  dbt: DbtReport,
  context: NodeContext,
  { rows, source, lineage, logicHash, snapshots }: Recording,
): Promise<BuildCheck> {
  const last = await lastRecordedBuild(context.database, context.scope.id, node.id);
  const generatedAt = [dbt.generatedAt, last?.generatedAt].filter(Boolean).sort().at(-1);
  const batches = Object.fromEntries([...snapshotsReadBy(lineage)].map(([table, { batch }]) => [table, batch]));
  const noted = named(
    'note the manifest',
    noteRecordedBuild({ logicHash, invocation: dbt.invocation, generatedAt, seeds: dbt.seeds, batches }),
  );
  const rerun = await planDbtRerun(node, context, lineage, snapshots);
  if (!rerun) return { rerun: [], compare: noted };

  const model = context.project.manifest.nodes[node.model];
  const compared = rows.incoming.filter(({ name }) => !rows.config.ignore.includes(name));
  const problem = problemOf(rerun, compared, rows.incoming);
  const mismatch = `${dbt.file} does not belong to the tables: its SQL gives other rows than ${model?.name} has`;
  const periods = (condition: Sql): Sql =>
    sql`select annals.local_period_name(period, ${rows.config.timezone}) as item from ${UNMATCHED} where ${condition}`;
  const refuse = (condition: Sql, why: string): Step =>
    refuseIf('manifest_mismatch', {
      before: `${mismatch}, for `,
      items: periods(condition),
      after: `${problem ? ` (${problem})` : ''}. ${why} ${ADVICE}`,
    });
  const isChanged = sql`period in (select period from pg_temp.annals_checked where changed)`;
  const hasNewLogic = last !== undefined && last.logicHash !== logicHash;
  const judge = [
    ...findReasonsSteps(rerun),
    ...(dbt.hasResults
      ? [run(addReason(problem ?? 'its SQL failed', sql`not exists (table pg_temp.annals_reran)`))]
      : []),
    refuse(sql`not exists (table ${REASONS})`, 'No input was written after that table.'),
    refuse(sql`${!dbt.hasResults && hasNewLogic}`, 'The SQL is new, and no results say that dbt has built it.'),
    refuse(
      sql`${isEarlierBuild(dbt, last) && !isView(model)} and ${isChanged}`,
      'dbt has built that table again since.',
    ),
    ...signsOfLaterBuild(rerun).map(([condition, why]) => refuse(condition, why)),
    refuse(sql`not exists (select from ${source} as built) and ${isChanged}`, 'That table is empty, as after --empty.'),
    ...findUnmovedSteps(rerun, last, context, { rows, compared }),
    refuse(
      sql`period in (table ${UNMOVED}) and ${isChanged}`,
      'Nothing that was written to the inputs since the last record moves those rows.',
    ),
    warnIf('not_reproduced', notReplayable(node, periods(isChanged))),
  ];
  return {
    rerun: named("run the manifest's SQL again", rerunSteps(rerun, compared, problem)),
    compare: [
      ...named(
        "compare the model's rows with those of the manifest's SQL",
        run(sql`create temp table annals_unmatched as ${differingPeriods(rows, compared, source, RERUN)}`),
      ),
      ...named('refuse a manifest of another build', when(sql`exists (table ${UNMATCHED})`, judge)),
      ...noted,
    ],
  };
}

/** What shows that dbt has built a table again since these files, each as a condition and its sentence. */
function signsOfLaterBuild({ models }: DbtRerun): [Sql, string][] {
  return models.flatMap(({ name, node }) => {
    if (node?.kind !== 'model' || !node.dbt) return [];
    const { builtRows, editedFile } = node.dbt;
    const signs: [Sql, string][] = [];
    if (builtRows !== undefined) {
      signs.push([
        sql`(select count(*) from ${qualified(node.relation)}) <> ${builtRows}`,
        `dbt's results say that it gave ${name} ${counted(builtRows, 'row')}, so that table was written again since.`,
      ]);
    }
    if (editedFile !== undefined && !isView(node)) {
      signs.push([sql`true`, `${editedFile} has changed since, so dbt may have built ${name} from other SQL.`]);
    }
    return signs;
  });
}

/** Why the SQL cannot give the table's rows, whatever the data. */
function problemOf({ query }: DbtRerun, compared: readonly Column[], incoming: readonly Column[]): string | undefined {
  if ('problem' in query) return query.problem;
  const lacks = (columns: readonly Column[]) => (column: Column) => !columns.some(({ name }) => name === column.name);
  const missing = compared.find(lacks(query.columns));
  if (missing) return `the SQL has no column ${missing.name}`;
  const extra = query.columns.filter((column) => !isOwnColumn(column)).find(lacks(incoming));
  return extra && `the table has no column ${extra.name}`;
}

/** `annals_reran` has a row if `RERUN` has the SQL's rows. SQL that fails must not cost the version. */
function rerunSteps({ query }: DbtRerun, compared: readonly Column[], problem: string | undefined): Step[] {
  const rerun =
    'problem' in query || problem !== undefined
      ? []
      : [
          ...query.setup.map((statement) => run(statement)),
          attempt(
            sql`create temp table annals_dbt_rerun as select ${inTypes(compared, ident)} from ${query.result}`,
            QUERY_FAULTS,
          ),
        ];
  const hasRun = sql`to_regclass(${RERUN.text}) is not null`;
  return [
    ...rerun,
    run(sql`create temp table annals_reran as select where ${hasRun}`),
    ...when(sql`not ${hasRun}`, [
      run(sql`create temp table annals_dbt_rerun as select ${inTypes(compared, () => raw('null'))} where false`),
    ]),
    run(sql`create temp table annals_reasons (place serial, reason text, is_write boolean)`),
  ];
}

function inTypes(columns: readonly Column[], value: (name: string) => Sql): Sql {
  return join(columns.map(({ name, type }) => sql`${value(name)}::${raw(type)} as ${ident(name)}`));
}

/**
 * dbt read the inputs between the last record and this one. So a later write is no reason for a period to which the SQL
 * gives the same rows at both times. Leaves those in `UNMOVED`, unless the period may differ for another reason.
 */
function findUnmovedSteps(
  rerun: DbtRerun,
  last: RecordedBuild | undefined,
  { settings }: NodeContext,
  { rows, compared }: { readonly rows: RowsTable; readonly compared: readonly Column[] },
): Step[] {
  const create = run(sql`create temp table annals_unmoved (period text)`);
  const setup = rerun.setupAt(last?.batches ?? {});
  const areAllBuilt = rerun.models.every(({ node }) => node?.kind === 'model' && !node.dbt?.outcome);
  if (!setup || 'problem' in rerun.query || !areAllBuilt) return [create];
  const statements = [
    sql`set local lc_monetary to default`,
    sql`select annals.use_settings(${json(settings)})`,
    ...setup,
    sql`create temp table annals_dbt_earlier as select ${inTypes(compared, ident)} from ${rerun.query.result}`,
  ];
  const steps = [
    ...statements.map((statement) => run(statement)),
    ...useCanonicalSettings,
    run(sql`insert into ${UNMOVED} table ${UNMATCHED} except ${differingPeriods(rows, compared, EARLIER, RERUN)}`),
  ];
  const isOnlyReason = sql`exists (table pg_temp.annals_reran) and not exists (select from ${REASONS} where not is_write)`;
  // New SQL may fail on the earlier data, and then tells nothing.
  return [create, ...when(isOnlyReason, [optional(steps, false)])];
}

/** A query of the periods whose rows differ between two relations. */
function differingPeriods(rows: RowsTable, compared: readonly Column[], one: Sql, other: Sql): Sql {
  const withPeriod = (relation: Sql): Sql => sql`
    select ${spellIncomingPeriod(rows, ({ name }) => cell('side', name))} as annals_group
      ${compared.length > 0 ? sql`, ${join(compared.map(({ name }) => cell('side', name)))}` : nothing}
    from ${relation} as side`;
  const floats = floatFigures(compared, compared, rows.config);
  return sql`
    select coalesce(names.period, annals_group) as period
    from (${differingGroups(withPeriod(one), withPeriod(other), compared, floats)}) as differing
    left join pg_temp.annals_names as names on names.spelling = annals_group`;
}

/** The manifest of a build describes that one build, where that of `dbt compile` may serve many. */
function isEarlierBuild({ hasResults, invocation, generatedAt }: DbtReport, last: RecordedBuild | undefined): boolean {
  if (!hasResults || !last) return false;
  const isOlder = generatedAt !== undefined && last.generatedAt !== undefined && generatedAt < last.generatedAt;
  return isOlder || (invocation !== undefined && invocation === last.invocation);
}

function notReplayable({ name }: ReportNode, periods: Sql): Sql {
  return sql`
    select format(
      'The new version of %s for %s has the rows that dbt built, and cannot be replayed, since %s.',
      ${name}::text,
      string_agg(item, ', ' order by item) || case when max(total) > 5 then format(' and %s more', max(total) - 5) else '' end,
      (select reason from ${REASONS} order by place limit 1)
    )
    from (select item, count(*) over () as total from (${periods}) as periods order by item limit 5) as shown
    having count(*) > 0`;
}
