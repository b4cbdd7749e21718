/** Lets the roles of a report's `grants` read its views. A view has its owner's rights, so they need none on any table. */
import { json, qualified, type Relation, type Sql, sql } from '../database/sql.js';
import { named, run, type Step, warnIf, when } from '../ledger/steps.js';

/** A query of each `name`, with its `role` as `annals.set_grants` finds it, or NULL. */
function rolesQuery(readers: readonly string[]): Sql {
  return sql`
    select name, case
      when lower(name) = 'public' then 'public'
      else (select rolname from pg_roles where rolname in (name, lower(name)) or quote_ident(rolname) = name order by rolname <> name limit 1)
    end as role
    from jsonb_array_elements_text(${json(readers)}) as name`;
}

/**
 * The roles become the only readers of each view whose condition holds. One that does not exist stops no run and no
 * restore: annals.yml is the same for every target, and a laptop or a new server lacks production's roles.
 */
export function grantSteps(
  schema: string,
  views: readonly { readonly relation: Relation; readonly isOurs: Sql }[],
  readers: readonly string[],
): Step[] {
  const roles = sql`select role::text from (${rolesQuery(readers)}) as roles where role is not null`;
  const lacking = sql`select role from (${roles} offset 0) as roles where not has_schema_privilege(role, ${schema}, 'usage')`;
  const onSchema = sql`
    select annals.execute_all(array(select format('grant usage on schema %I to %I', ${schema}::text, role) from (${lacking}) as lacking))`;
  const stillLacking = sql`
    select format('%s cannot use the schema %I. Have its owner run: grant usage on schema %2$I to %1$s',
      string_agg(quote_ident(role), ', '), ${schema}::text)
    from (${lacking}) as lacking
    having count(*) > 0`;
  const missing = sql`
    select 'The grants name roles that this database does not have: ' || string_agg(name, ', ')
      || '. Create them and run again, or correct annals.yml.'
    from (${rolesQuery(readers)}) as roles
    where role is null`;
  const grants = sql`jsonb_build_object('select', array(${roles}))`;
  return named(
    'set the grants',
    views.flatMap(({ relation, isOurs }) =>
      when(isOurs, [run(sql`select annals.set_grants(${qualified(relation).text}, ${grants})`)]),
    ),
    run(onSchema),
    warnIf('unknown_role', missing),
    warnIf('grant_incomplete', stillLacking),
  );
}
