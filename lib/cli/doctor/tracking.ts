import { z } from 'zod';
import { describeRelation, qualified, quoteIdent, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { counted } from '../../files/text/counted.js';
import { trackedName, trackedRelation, trackedSchema } from '../../history/tracked.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { migrate } from '../../ledger/migrate.js';
import type { ProjectNode } from '../../project/manifest.js';
import { inputsToTrack } from '../../project/tracked-inputs.js';
import { declaredReports } from '../../reports/report-table.js';
import { scopeNameOf } from '../../run/open-session.js';
import { inputToTrack, inspectInput } from '../../snapshots/tracking/tracked-snapshot.js';
import { type DoctorTarget, type Finding, okFinding, queryRows } from './finding.js';

const sizeSchema = z.object({ rows: z.number(), size: z.string().nullable() });

/** What the reports with `track: true` will store, and where. */
export async function checkTracking(target: DoctorTarget): Promise<Finding[]> {
  const { manifest } = target.project;
  const reportsOf = new Map<ProjectNode, string[]>();
  for (const report of declaredReports(manifest).filter(({ track }) => track)) {
    for (const input of inputsToTrack(manifest, report))
      reportsOf.set(input, [...(reportsOf.get(input) ?? []), report.name]);
  }
  if (reportsOf.size === 0) return [];
  await migrate(target.database);
  const findings = await checkSchema(target);
  for (const [input, reports] of reportsOf) findings.push(await checkInput(target, input, reports));
  return findings;
}

async function checkSchema(target: DoctorTarget): Promise<Finding[]> {
  const schema = trackedSchema(target.project.manifest.target.schema);
  const [access] = await queryRows(
    target,
    sql`
      select current_user as role, coalesce(
        (select has_schema_privilege(oid, 'create') and has_schema_privilege(oid, 'usage') from pg_namespace where nspname = ${schema}),
        has_database_privilege(current_database(), 'create')
      ) as may_create`,
    z.object({ role: z.string(), may_create: z.boolean() }),
  );
  if (!access || access.may_create) return [];
  const name = quoteIdent(schema);
  return [
    {
      status: 'warn',
      subject: 'tracking',
      message: `${access.role} may not create tables in the schema ${schema}, so no input will be tracked.`,
      fix: `create schema if not exists ${name}; grant usage, create on schema ${name} to ${quoteIdent(access.role)};`,
    },
  ];
}

async function checkInput(target: DoctorTarget, input: ProjectNode, reports: readonly string[]): Promise<Finding> {
  const { database, project } = target;
  const subject = `tracked ${trackedName(input.id)}`;
  const relation = trackedRelation(scopeNameOf(project), input.id);
  const stores = `For ${reports.join(', ')}, ${describeRelation(relation)} and the archive keep every row and each change of it`;
  if ((await describeRelationNow(database, input.relation)).kind === null)
    return okFinding(subject, `${stores}, once it is built.`);
  try {
    const { columns, key } = await inspectInput(database, inputToTrack(input, project.manifest), relation);
    const [{ rows = 0, size = null } = {}] = await queryRows(
      target,
      sql`
        select count(*) as rows, pg_size_pretty(nullif(pg_table_size(${qualified(input.relation).text}::regclass), 0)) as size
        from ${qualified(input.relation)}`,
      sizeSchema,
    );
    const message = `${stores}: ${counted(rows, 'row')}${size ? ` (${size})` : ''} now, with the columns ${columns.map(({ name }) => name).join(', ')}.`;
    if (key) return okFinding(subject, `${message} Its key is ${key.join(', ')}.`);
    return okFinding(
      subject,
      `${message} It has no key, so explain shows a changed row as one removed and one added. A unique test on its id would give it one.`,
    );
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    return { status: 'warn', subject, message: `It cannot be tracked: ${error.message}`, fix: null };
  }
}
