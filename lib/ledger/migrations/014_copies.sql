-- 'none' now means that a scope is not archived, on purpose.
update annals.scopes set archive = 'abandoned' where archive = 'none';

alter table annals.scopes
  -- The database that the scope belongs to. NULL until a run has noted it.
  add home jsonb,
  -- Names that database in the entries that it writes to the archive's journal.
  add writer uuid,
  -- In a database that was declared a copy: the original's archive and approvals store, which it never uses.
  add original_stores jsonb;
