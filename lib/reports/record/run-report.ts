import { json, qualified, raw, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { deleteErasedRows } from '../../engine/erased-keys.js';
import { type Ending, execute, inputsOf, recordOutcome } from '../../engine/execute.js';
import { ContractChecks } from '../../engine/gates/contract-checks.js';
import { LaterErasureCheck } from '../../engine/later-erasures.js';
import { readAsTracked } from '../../engine/tracked-reads.js';
import { QUERY } from '../../engine/user-sql.js';
import { AnnalsError } from '../../errors.js';
import { asTokenColumns, tokenCells, tokenSteps } from '../../history/tokens.js';
import { readsQuery, upstreamEntriesQuery, upstreamEntriesSchema } from '../../ledger/report-lineages.js';
import { expect, named, run } from '../../ledger/steps.js';
import type { ReportNode } from '../../project/manifest.js';
import { traceLineage } from '../lineage.js';
import { rowsRelation } from '../report-table.js';
import { checkDbtBuild, outcomeWithoutRecord } from './check-dbt-build.js';
import { describeSource } from './describe-source.js';
import { findChangesSteps } from './find-changes.js';
import { PeriodCauses } from './period-causes.js';
import { recordVersionsSteps } from './record-versions.js';
import { incomingColumns, planRowsTable } from './rows-table.js';

/** Appends a version of each period whose rows differ from its last one. Two calls: describe, and apply. */
export function runReport(node: ReportNode, context: NodeContext): Promise<Ending> {
  const { manifest } = context.project;
  const outcome = node.dbt && outcomeWithoutRecord(node.dbt, context.run);
  if (outcome) return recordOutcome(node, context, outcome);
  const checks = new ContractChecks(node, context);
  const causes = new PeriodCauses(context);
  const later = new LaterErasureCheck(context);
  return execute({ ...node, relation: rowsRelation(node) }, context, async () => {
    const [model] = inputsOf(manifest, [node.model]);
    if (!model) throw new AnnalsError('unknown_model', `The model of the report ${node.name} is not in the project.`);
    const scope = context.scope.id;
    const query = sql`select * from ${qualified(model)}`.text;
    const tracked = await readAsTracked(node, context, { query, inputs: [model] });
    const { inputs } = tracked;
    const described = await describeSource(node, context, model, upstreamEntriesQuery(scope, ...inputs));
    const description = later.describe(described.description);
    const upstream = upstreamEntriesSchema.parse(JSON.parse(description.lookup ?? 'null'));
    const rows = planRowsTable(node, context, description.target, incomingColumns(description.query));
    const origin = {
      run: context.run,
      snapshots: upstream.snapshots,
      ...traceLineage(upstream, model.node, manifest.timezone),
    };

    // A view is read once, in the project's time zone. A table is scanned where it is, by parallel workers.
    const built = upstream.entries.find(
      (entry) => entry.node === model.node && entry.run === upstream.reads[model.node]?.run,
    );
    const erased = { tableId: rows.table.identity.id, rules: description.target.tokenRules };
    const columns = asTokenColumns(rows.incoming, rows.table.shape.columns);
    const tokens = tokenCells(erased, columns);
    const { erasures } = description;
    const isStored = built !== undefined && built.materialized !== 'view' && tokens.length + erasures.length === 0;
    const copy = isStored
      ? []
      : named('read the model', run(sql`create temp table annals_source as select * from ${QUERY}`));
    const source = isStored ? QUERY : raw('pg_temp.annals_source');
    const ofDbt = node.dbt && (await checkDbtBuild(node, node.dbt, context, { ...origin, rows, source }));
    const writing = [
      ...tokenSteps(source, tokens),
      ...deleteErasedRows(source, erasures, { columns, timezone: manifest.timezone }),
      ...(ofDbt?.rerun ?? []),
      ...rows.write([
        ...findChangesSteps(rows, source, causes.askingSteps(rows, origin)),
        ...(ofDbt?.compare ?? []),
        ...(await causes.rerunSteps(rows, description.target.history, origin)),
        ...recordVersionsSteps(rows, origin),
      ]),
    ];
    return {
      writesHistory: true,
      materialized: 'report',
      inputs,
      onAgain: (found) => later.useFound(found) || causes.useFound(found) || checks.useFoundColumns(found),
      steps: [
        ...named(
          'check that the inputs are as planned',
          expect(sql`${readsQuery(scope, ...inputs)} = ${json(upstream.reads)}`),
        ),
        ...described.steps,
        ...tracked.steps,
        ...named('check the contracts', await checks.whileReading(raw(tracked.query), [model], copy)),
        ...later.around(writing, description, [node.model]),
      ],
    };
  });
}
