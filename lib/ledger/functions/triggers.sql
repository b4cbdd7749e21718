-- The triggers on the ledger's own tables. To change one, drop it in a migration, and this makes it again.

create or replace function annals.make_triggers() returns void
language plpgsql as $$
declare
  statement text;
begin
  -- Replacing a trigger that is there would wait for every writer of its table.
  for statement in
    select format('create trigger %I %s on annals.%I for each %s execute function annals.%I()',
      name, events, table_name, level, function_name)
    from (values
      ('annals_append_only', 'before update or delete or truncate', 'report_lineages', 'statement', 'refuse_change'),
      ('annals_append_only', 'before update or delete or truncate', 'report_versions', 'statement', 'refuse_change'),
      ('annals_append_only', 'before update or delete or truncate', 'approvals', 'statement', 'refuse_change'),
      ('annals_archive', 'after insert or update of status', 'runs', 'row', 'queue_row'),
      ('annals_archive', 'after insert', 'approvals', 'row', 'queue_row'),
      ('annals_archive', 'after insert', 'contracts', 'row', 'queue_row'),
      ('annals_archive', 'after insert', 'rewritten_entries', 'row', 'queue_row'),
      ('annals_archive', 'after insert', 'entries', 'row', 'queue_entry'),
      ('annals_archive', 'after insert', 'kept_uploads', 'row', 'queue_upload')
    ) as wanted (name, events, table_name, level, function_name)
    where not exists (select from pg_trigger where tgrelid = annals.relation_oid('annals', table_name) and tgname = name)
  loop
    execute statement;
  end loop;
end
$$;
