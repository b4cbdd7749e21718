import { z } from 'zod';
import type { CheckedTable } from '../../contracts/checks/checked-table.js';
import { resolveColumns } from '../../contracts/checks/columns.js';
import { planChecks } from '../../contracts/checks/plan.js';
import { EXPOSED_ROWS, exposeRows, programOf, REPORT } from '../../contracts/checks/program.js';
import type { Column } from '../../database/database.js';
import { join, json, qualified, type Relation, raw, type Sql, sql } from '../../database/sql.js';
import { isOwnColumn } from '../../ledger/batches.js';
import { type Description, describeRelationNow } from '../../ledger/describe.js';
import type { Input } from '../../ledger/entries.js';
import { expect, named, note, run, type Step, warnIf, when } from '../../ledger/steps.js';
import type { ProjectNode } from '../../project/manifest.js';
import { isView } from '../../project/node-relation.js';
import type { NodeContext } from '../context.js';
import { checkedTableOf } from './checked-table.js';
import { type Gate, gatesOf, nodesRead } from './gates.js';
import { recordContract } from './record-contract.js';

/** Rows that a query reads in place of a node's, such as an extract. */
export interface StandIn {
  readonly node: string;
  readonly rows: Sql;
}

const foundSchema = z.object({
  schema: z.string(),
  name: z.string(),
  columns: z.array(z.object({ name: z.string(), type: z.string() })).nullable(),
});

const REPORTS_TEXT = raw(`current_setting('annals.contract_reports')`);

/** The reports of the checks that ran last in this transaction. */
export const REPORTS: Sql = sql`${REPORTS_TEXT}::jsonb`;

/** Plans the contract checks of one task, over all of its attempts. */
export class ContractChecks {
  readonly #foundColumns = new Map<string, readonly Column[] | null>();

  constructor(
    private readonly task: { readonly name: string },
    private readonly context: NodeContext,
  ) {}

  /** Checks are compiled for known columns. Where a table turns out to have others, the next plan is made for those. */
  readonly useFoundColumns = (found: unknown): void => {
    const { columns, ...relation } = foundSchema.parse(found);
    this.#foundColumns.set(qualified(relation).text, columns);
  };

  /** The gates of the rows that a query of these inputs reads, and that others can change meanwhile. */
  gatesRead(inputs: readonly Input[]): Gate[] {
    const { manifest } = this.context.project;
    const ids = inputs.map(({ node }) => node);
    const changeable = nodesRead(manifest, ids).filter((node) => node.kind === 'source' || isView(node));
    return changeable.flatMap((node) => gatesOf(manifest, node));
  }

  /**
   * Wraps the steps that read `QUERY`, whose text is `query`, if that reads gated rows that others can change meanwhile.
   * The checks become a condition of the view. A stable function sees the snapshot of the statement that calls it, so
   * no writer can come in between, none is held up, and nothing is copied. Rows that break a contract are not read at
   * all, and `annals.apply` rolls the node back when that step ends.
   */
  async whileReading(
    query: Sql,
    inputs: readonly Input[],
    steps: readonly Step[],
    standIn?: StandIn,
  ): Promise<readonly Step[]> {
    const live = await this.#tablesToCheck(this.gatesRead(inputs));
    const tables = [...live, ...(standIn ? await this.#standInsToCheck(standIn) : [])];
    if (tables.length === 0) return steps;
    const check = sql`select pg_temp.annals_check_inputs()`;
    const gatedQuery = sql`select * from (\n${query}\n) as annals_gated where (${check})`;
    return [
      ...named(
        "make the query check its inputs' contracts",
        live.map(expectColumns),
        standIn ? run(exposeRows(standIn.rows)) : [],
        this.#defineCheck('annals_check_inputs', tables, 'error'),
        run(sql`create or replace temp view annals_query as ${gatedQuery}`),
      ),
      ...steps,
      // PostgreSQL calls nothing for a query that it can tell has no rows.
      ...named("check the inputs' contracts", when(sql`${REPORTS_TEXT} = ''`, [run(check)])),
    ];
  }

  /** Checks a node's table as it then is. A failure takes back all that the task has done. */
  async check(node: ProjectNode, status: 'error' | 'fail', likely?: readonly Column[]): Promise<Step[]> {
    const tables = await this.#tablesToCheck(gatesOf(this.context.project.manifest, node), likely);
    if (tables.length === 0) return [];
    return named(
      'check the contracts',
      tables.map(expectColumns),
      this.#defineCheck('annals_check', tables, status),
      run(sql`select pg_temp.annals_check()`),
      note('contracts', sql`select ${REPORTS}`),
      warnIf(
        'contract_warning',
        sql`
          select string_agg(format('Contract %s, %s: %s', report->>'contract', rule->>'rule', rule->>'message'), E'\\n')
          from jsonb_array_elements(${REPORTS}) as report, jsonb_array_elements(report->'rules') as rule
          where rule->>'outcome' = 'warn'`,
      ),
    );
  }

  #defineCheck(name: string, tables: readonly CheckedTable[], status: string): Step[] {
    const programs = tables.flatMap((table) => [
      ...programOf(planChecks(table, { clock: this.context.run.clock }), 'function'),
      sql`reports := reports || ${REPORT};`,
    ]);
    const body = sql`
      declare
        reports jsonb := '[]';
      begin
        ${join(programs, '\n')}
        perform set_config('annals.contract_reports', reports::text, true);
        return annals.contracts_hold(${this.task.name}, reports, ${status});
      end`;
    return [
      run(sql`select set_config('annals.contract_reports', '', true)`),
      run(sql`create function pg_temp.${raw(name)}() returns boolean language plpgsql stable as ${body.text}`),
    ];
  }

  async #tablesToCheck(gates: readonly Gate[], likely?: readonly Column[]): Promise<CheckedTable[]> {
    const tables: CheckedTable[] = [];
    for (const gate of new Map(gates.map((one) => [one.object, one])).values()) {
      const columns = await this.#columnsOf(gate.node.relation, likely);
      tables.push(await this.#tableToCheck(gate, columns));
    }
    return tables;
  }

  async #standInsToCheck({ node, rows }: StandIn): Promise<CheckedTable[]> {
    const { database, settings, project } = this.context;
    const replaced = project.manifest.nodes[node];
    const tables: CheckedTable[] = [];
    for (const gate of replaced ? gatesOf(project.manifest, replaced) : []) {
      const { columns } = await database.execute([sql`select * from (${rows}) as stand_in limit 0`.text], { settings });
      tables.push({ ...(await this.#tableToCheck(gate, columns)), rows: EXPOSED_ROWS });
    }
    return tables;
  }

  async #tableToCheck(gate: Gate, columns: readonly Column[] | null): Promise<CheckedTable> {
    const { database, project } = this.context;
    await recordContract(this.context, gate.contract);
    return checkedTableOf(project.manifest, gate, columns ? await resolveColumns(database, columns) : undefined);
  }

  async #columnsOf(relation: Relation, likely: readonly Column[] | undefined): Promise<readonly Column[] | null> {
    const found = this.#foundColumns.get(qualified(relation).text);
    if (found !== undefined) return found;
    if (likely) return likely;
    const { kind, columns } = await describeRelationNow(this.context.database, relation);
    return kind === null ? null : columns.filter((column) => !isOwnColumn(column));
  }
}

/** The columns that a node's table will have after its steps. A wrong guess costs a second attempt. */
export function likelyColumns(
  materialized: string,
  { target, query }: Description,
  steps: readonly Step[],
): readonly Column[] {
  const recorded = steps.findLast((step) => step.do === 'batch')?.shape.columns;
  const isKept = target.kind !== null && (materialized === 'incremental' || materialized === 'seed');
  return recorded ?? (isKept ? target.columns : query);
}

function expectColumns({ relation, columns }: CheckedTable): Step {
  const expected = columns?.map(({ name, type }) => ({ name, type })) ?? null;
  const actual = sql`annals.contract_columns(${relation.schema}, ${relation.name})`;
  return expect(sql`${actual} = ${json(expected)}`, sql`${json(relation)} || jsonb_build_object('columns', ${actual})`);
}
