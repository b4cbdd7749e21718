import { type Database, SqlError } from '../../database/database.js';
import { type Relation, sql } from '../../database/sql.js';
import { UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import type { Manifest } from '../../project/manifest.js';
import { importVersions } from '../../reports/record/import-versions.js';
import { declaredReports } from '../../reports/report-table.js';
import { runTask } from '../../run/run-task.js';
import type { Output } from '../command.js';
import type { Invocation } from '../invocation.js';
import { runOutput, showProgress } from '../run-output.js';

export async function importOldVersions(
  invocation: Invocation,
  name: string,
  table: string,
  time: string,
): Promise<Output> {
  const project = await invocation.historyProject();
  const { manifest } = project;
  const reports = declaredReports(manifest);
  const node = reports.find((report) => report.name === name);
  if (!node) {
    const hint =
      didYouMean(
        name,
        reports.map((report) => report.name),
      ) || ' Declare it there first.';
    throw new UsageError('unknown_report', `annals.yml has no report ${name}.${hint}`);
  }
  const stores = await invocation.stores();
  const relation = await relationNamed(stores.database, manifest, table);
  const request = { command: 'versions', request: { report: name, import: table, time }, at: await invocation.at() };
  const result = await runTask(project, stores, request, await showProgress(invocation), (context) =>
    importVersions(node, { relation, time }, context),
  );
  return runOutput(invocation, result);
}

async function relationNamed(database: Database, { nodes, target }: Manifest, written: string): Promise<Relation> {
  const node = Object.values(nodes).find(({ name, kind }) => name === written && (kind === 'model' || kind === 'seed'));
  if (node) return node.relation;
  const parts = await database.query(sql`select unnest(parse_ident(${written}))`).catch((error: unknown) => {
    if (!(error instanceof SqlError)) throw error;
    throw new UsageError('bad_usage', `--import takes a model's name or schema.table, not "${written}".`);
  });
  return { schema: parts.at(-2)?.[0] ?? target.schema, name: parts.at(-1)?.[0] ?? written };
}
