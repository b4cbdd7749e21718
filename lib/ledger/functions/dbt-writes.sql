-- Users' dbt macros and the triggers on their tables call these by name.

-- While dbt writes an incremental model that is history, a trigger keeps the rows that it replaces. They are filed
-- under the table's next batch, which is the one that adopts dbt's work and drops the trigger.
create or replace function annals.keep_replaced_row() returns trigger
language plpgsql
set datestyle = 'ISO, MDY' set intervalstyle = 'postgres' set extra_float_digits = 1 set bytea_output = 'hex' as $$
begin
  execute tg_argv[0] using old;
  if tg_op = 'DELETE' then
    return old;
  end if;
  new.annals_opened_by := null;
  return new;
end $$;

-- For a dbt macro to call before dbt writes. It also opens the table's guard to updates and deletes, and leaves any
-- other relation alone.
create or replace function annals.keep_replaced_rows(relation regclass) returns void
language plpgsql as $$
declare
  keep text;
begin
  select format(
      'insert into annals.superseded (table_id, batch, opened_by, cells)
       select %1$L, annals.next_batch(%1$L), ($1).annals_opened_by, jsonb_object(array[%2$s], array[%3$s])',
      history.id,
      string_agg(quote_literal(field->>'id'), ', '),
      string_agg(format('($1).%I::text', field->>'name'), ', ')
    )
  into keep
  from annals.tables as history
  join annals.batches as last on (last.table_id, last.number) = (history.id, annals.next_batch(history.id) - 1)
  cross join jsonb_array_elements(last.columns) as field
  where history.kind = 'incremental'
    and to_regclass(format('%I.%I', history.schema_name, history.table_name)) = relation
    and not exists (select from pg_trigger where (tgrelid, tgname) = (relation, 'annals_keep_replaced'))
  group by history.id;

  if keep is not null then
    execute format(
      'create or replace trigger annals_keep_replaced before update or delete on %s
       for each row when (old.annals_opened_by is not null) execute function annals.keep_replaced_row(%L)',
      relation, keep
    );
  end if;
end $$;
