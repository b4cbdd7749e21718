-- breaking
--
-- Earlier releases read refusals and changed columns from the text of errors, which no function writes any more.

-- An earlier `apply` that is running now would miss a refusal of the new `do_step`. It fails instead, since the new one
-- has another signature.
drop function if exists
  annals.do_step(annals.runs, jsonb, jsonb),
  annals.expect_columns(text, text, jsonb),
  annals.journal_rows_before_contracts(uuid),
  annals.refuse(text, text),
  annals.refuse_broken(text, jsonb, text);

-- A hash of what a restore's `turns` transactions did. Their number alone does not say where to go on.
alter table annals.restores add done_hash text;

-- Renamed in place, so that they keep their grants and triggers. A new ledger has none of them.
do $$
declare
  statement text;
begin
  for statement in
    select format('alter function annals.%I rename to %I', old_name, new_name)
    from (values
      ('archive_debts', 'archive_backlog'),
      ('owe', 'queue_for_archive'),
      ('owe_entry', 'queue_entry'),
      ('owe_row', 'queue_row'),
      ('owe_upload', 'queue_upload'),
      ('trimmings_of', 'grants_and_comments_of')
    ) as renamed (old_name, new_name)
    where to_regproc('annals.' || old_name) is not null
  loop
    execute statement;
  end loop;
end
$$;
