import { SqlError } from '../../database/database.js';
import { describeRelation, json, qualified, type Relation, type Sql, sql } from '../../database/sql.js';
import type { NodeContext } from '../../engine/context.js';
import { QUERY } from '../../engine/user-sql.js';
import { type Description, describe, isUnchanged } from '../../ledger/describe.js';
import { expect, named, run, type Step } from '../../ledger/steps.js';
import type { ReportNode } from '../../project/manifest.js';
import { rowsRelation } from '../report-table.js';

/** Describes a report's table and the relation that it reads. The steps check that neither has changed, and define `QUERY`. */
export async function describeSource(
  node: ReportNode,
  { database, scope, settings }: NodeContext,
  source: Relation,
  lookup?: Sql,
): Promise<{ description: Description; steps: Step[] }> {
  const target = { scope: scope.id, node: node.id, relation: rowsRelation(node) };
  const define = sql`create temp view annals_query as select * from ${qualified(source)}`;
  const description = await describe(database, {
    ...target,
    settings,
    statements: [define.text],
    lookup: lookup?.text,
  });
  if ('error' in description) {
    const { message, sqlState } = description.error;
    throw new SqlError(`The report ${node.name} cannot read ${describeRelation(source)}: ${message}`, { sqlState });
  }
  const steps = named(
    'check that the table and its source are as planned',
    expect(isUnchanged(target, description)),
    run(define),
    expect(sql`annals.columns_of(${QUERY.text}::regclass) = ${json(description.query)}`),
  );
  return { description, steps };
}
