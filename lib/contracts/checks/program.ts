import { describeRelation, json, quoteIdent, raw, type Sql, sql } from '../../database/sql.js';
import type { CheckPlan } from './plan.js';
import type { Scan } from './scans.js';

/** The report that a program has left in its transaction. */
export const REPORT: Sql = raw(`current_setting('annals.contract_report')::jsonb`);

const MEASURED = raw(`current_setting('annals.contract_measures')::jsonb`);
const MOST_IN_MESSAGE = 12;

/**
 * `statements`: each block is a statement of its own, under a timeout that ends one rule.
 * `function`: they are one function's body, where a cancellation is the run's and must get through.
 */
type Form = 'statements' | 'function';

/**
 * PL/pgSQL blocks that run the scans and then build the report. They need nothing in the database, and keep what they find in settings of
 * the transaction, which a read-only one may change.
 */
export function programOf(plan: CheckPlan, form: Form): Sql[] {
  return [
    sql`begin perform set_config('annals.contract_measures', '{}', true); end;`,
    ...plan.scans.map((scan) => scanBlock(plan, scan, form)),
    reportBlock(plan, form),
  ];
}

/** A view of the rows that `exposeRows` was given. */
export const EXPOSED_ROWS: Sql = raw('select * from pg_temp.annals_exposed');

/** Lets the role of authored SQL read rows that annals has staged, on which nobody could have granted it anything. */
export function exposeRows(rows: Sql): Sql {
  return sql`create temp view annals_exposed as ${rows}; grant select on pg_temp.annals_exposed to public`;
}

/** Runs `task->>'sql'` into `answer`, or its error into `problem`. The rollback also lifts the limits again. */
function isolated({ head }: CheckPlan, form: Form): Sql {
  return sql`
    begin
      answer := null;
      problem := null;
      perform set_config('transaction_read_only', 'on', true);
      if (task->>'authored')::boolean then
        perform set_config('search_path', ${quoteIdent(head.relation.schema)}, true);
        perform set_config('role', rolname, true) from pg_roles where rolname = 'annals_checks' and pg_has_role(oid, 'member');
      end if;
      execute task->>'sql' into answer;
      raise sqlstate 'AN000';
    exception
      when sqlstate 'AN000' then
        null;
      when transaction_rollback then
        raise;
      when others ${raw(form === 'statements' ? 'or query_canceled' : '')} then
        problem := jsonb_build_object('message', left(sqlerrm, 500), 'isTimeout', sqlstate = '57014');
    end;`;
}

function scanBlock(plan: CheckPlan, scan: Scan, form: Form): Sql {
  return sql`
    declare
      tasks jsonb := ${json([scan])};
      measured jsonb := ${MEASURED};
      task jsonb;
      answer jsonb;
      problem jsonb;
    begin
      while tasks <> '[]' loop
        task := tasks->0;
        tasks := tasks - 0;
        ${isolated(plan, form)}
        if problem is null then
          measured := measured || answer;
        elsif task->'parts' is not null and problem->>'isTimeout' = 'false' then
          tasks := task->'parts';
        else
          measured := measured || (select jsonb_object_agg(id, problem) from jsonb_array_elements_text(task->'ids') as id);
        end if;
      end loop;
      perform set_config('annals.contract_measures', measured::text, true);
    end;`;
}

function reportBlock(plan: CheckPlan, form: Form): Sql {
  const { head, rules, rowCount = '' } = plan;
  const heading = `${describeRelation(head.relation)} does not keep the contract ${head.contract} ${head.version}:`;
  return sql`
    declare
      measured constant jsonb := ${MEASURED};
      results jsonb[] := '{}';
      planned jsonb;
      verdict jsonb;
      task jsonb;
      answer jsonb;
      problem jsonb;
    begin
      for planned in select jsonb_array_elements(${json(rules)}) loop
        select jsonb_build_object('outcome', 'error', 'message', 'It could not run: ' || (measured->id->>'message')) into verdict
        from jsonb_array_elements_text(planned->'needs') as id
        where jsonb_typeof(measured->id) = 'object';
        if verdict is null and planned->'judge' is not null then
          execute planned->>'judge' into verdict using measured;
        end if;
        task := planned->'samples';
        if task is not null and verdict->>'outcome' in ('fail', 'warn') then
          ${isolated(plan, form)}
          verdict := verdict || jsonb_strip_nulls(jsonb_build_object('samples', answer));
        end if;
        results := results || (planned->'result' || coalesce(verdict, '{}'));
      end loop;

      select jsonb_strip_nulls(jsonb_build_object(
        'rowCount', case when jsonb_typeof(measured->${rowCount}) = 'string' then measured->${rowCount} end,
        'code', (array['missing_table', 'structure_mismatch', 'rule_failed', 'rule_error'])[min(rank)],
        'message', ${heading} || string_agg(line, '' order by place) filter (where place <= ${MOST_IN_MESSAGE})
          || case when count(*) > ${MOST_IN_MESSAGE} then format(E'\\n  and %s more.', count(*) - ${MOST_IN_MESSAGE}) else '' end
      )) into verdict
      from (
        select rank, row_number() over (order by rank, number) as place,
          format(E'\\n  %s: %s', result->>'rule', result->>'message') || coalesce(${EXAMPLES}, '') as line
        from unnest(results) with ordinality as found (result, number),
          lateral (select case
            when result->>'outcome' = 'error' then 4
            when result->>'check' = 'table' then 1
            when result->>'group' = 'structure' then 2
            else 3
          end) as ranked (rank)
        where result->>'outcome' in ('fail', 'error')
      ) as blocking;
      perform set_config('annals.contract_report',
        (${json(head)} || verdict || jsonb_build_object('rules', results))::text, true);
    end;`;
}

const EXAMPLES = sql`(
  select ' Such as: ' || string_agg((
    select string_agg(format('%s=%s', name, coalesce(left(cell, 60), 'null')), ', ')
    from rows from (jsonb_array_elements_text(result#>'{samples,columns}'), jsonb_array_elements_text(sample)) as cells (name, cell)
  ), '; ')
  from jsonb_array_elements(result#>'{samples,rows}') as sample
)`;
