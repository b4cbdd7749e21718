/** The temporary views that stand for the steps of a lineage while its logic runs again. */
import { withOriginalNames } from '../../database/relation-uses.js';
import { ident, json, quoteIdent, type Relation, raw, type Sql, sql } from '../../database/sql.js';
import { hideOwnColumns, textOf } from '../../history/hide-own-columns.js';
import { batchOf } from '../../history/known-at.js';
import { isTracked } from '../../history/tracked.js';
import { EARLIER_MOMENTS } from '../../ledger/repeated-hour.js';
import type { Lineage, LineageStep } from '../../ledger/report-lineages.js';
import { fillHoles, hidesOwnColumns } from '../../ledger/stored-sql.js';
import type { Provenance } from '../read/provenance.js';

/** Statements that make the view of a model's step over those of its inputs. */
export function defineModel(
  index: number,
  step: Extract<LineageStep, { type: 'model' }>,
  steps: Lineage['steps'],
  logic: Pick<Provenance, 'texts' | 'snapshots'>,
): Sql[] {
  // SQL may name a column by its table, so each input has its own name while the view that reads it is defined.
  const inputByName = new Map(Object.values(step.inputs).map((input) => [steps[input]?.relation ?? '', input]));
  const nameByInput = new Map([...inputByName].map(([name, input]) => [input, name]));
  const stored = logic.texts.get(step.sql) ?? '';
  const renamed = fillHoles(stored, (node) => {
    const input = step.inputs[node] ?? -1;
    return `pg_temp.${quoteIdent(nameByInput.get(input) ?? stepName(input))}`;
  });
  // Of two inputs with one name, only one can have it.
  const filled = withOriginalNames(renamed, ({ schema, name }) =>
    schema === 'pg_temp' ? steps.find((_, at) => stepName(at) === name)?.relation : undefined,
  );
  const visibleColumns = ({ schema, name }: Relation): string[] => {
    const input = schema === 'pg_temp' ? steps[inputByName.get(name) ?? -1] : undefined;
    const history = input?.type === 'snapshot' && logic.snapshots.get(input.table);
    return history && !isTracked(history.last)
      ? batchOf(history, input.batch).columns.map((column) => column.name)
      : [];
  };
  const pieces = hidesOwnColumns(stored) && hideOwnColumns(filled, (relation) => visibleColumns(relation).length > 0);
  const query = pieces ? pieces.map((piece) => textOf(piece, visibleColumns)).join('') : filled;
  return [
    ...[...inputByName].map(([name, input]) => sql`alter table ${stepView(input)} rename to ${ident(name)}`),
    sql`create temp view ${stepView(index)} as\n${raw(query)}`,
    ...[...inputByName].map(
      ([name, input]) => sql`alter table pg_temp.${ident(name)} rename to ${ident(stepName(input))}`,
    ),
  ];
}

/** What the models read without `ref` or `source`: tables by name, and functions that may read them. */
export function undeclaredReadsQuery(models: readonly number[]): Sql {
  return sql`
    select coalesce(jsonb_agg(distinct jsonb_build_object(
      'step', step::integer,
      'kind', case when class.oid is null then 'function' else 'relation' end,
      'name', coalesce(class.oid::regclass::text, routine.oid::regproc::text)
    )), '[]')
    from jsonb_array_elements_text(${json(models)}) as step
    join pg_rewrite as rule on rule.ev_class = to_regclass(${`pg_temp.${stepName('')}`} || step)
    join pg_depend on (classid, objid) = ('pg_rewrite'::regclass, rule.oid)
    left join pg_class as class on (refclassid, refobjid) = ('pg_class'::regclass, class.oid)
    left join pg_proc as routine on (refclassid, refobjid) = ('pg_proc'::regclass, routine.oid)
    where (class.relpersistence <> 't' and class.relkind <> 'c')
      or (routine.provolatile <> 'i' and routine.prolang not in (select oid from pg_language where lanname in ('c', 'internal'))
        and routine.oid is distinct from ${EARLIER_MOMENTS})`;
}

function stepName(index: number | ''): string {
  return `annals_step_${index}`;
}

export function stepView(index: number): Sql {
  return sql`pg_temp.${ident(stepName(index))}`;
}
