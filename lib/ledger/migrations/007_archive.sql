-- The last entry of each chain that the archive is known to have. A chain is 'journal', or a history table's id.
create table annals.archive_heads (
  scope_id uuid not null,
  chain text not null,
  number integer not null,
  hash text not null,
  -- The last entry of a table's chain that the journal names.
  pinned integer not null default 0,
  primary key (scope_id, chain)
);

-- The files of the finished slices of a large batch, until its entry is written.
create table annals.archive_slices (
  table_id uuid not null,
  batch integer not null,
  change text not null,
  slice integer not null,
  files jsonb not null,
  primary key (table_id, batch, change, slice)
);

-- Rows of the ledger that the journal still lacks, as they were when they were written.
create table annals.archive_queue (
  id uuid primary key default gen_random_uuid(),
  position bigint generated always as identity,
  scope_id uuid not null,
  source text not null,
  content jsonb not null
);
create index on annals.archive_queue (scope_id, position);

-- Whom a batch erased. Both lists hold salted hashes: of keys, and of the ids of their versions.
create table annals.erasures (
  table_id uuid not null,
  batch integer not null,
  salt text not null,
  key_hashes text[] not null,
  id_hashes text[] not null,
  primary key (table_id, batch)
);

-- An unfinished restore, and how many of its transactions (`turns`) are done. `work` is 'journal', or a history table's id.
create table annals.restores (
  scope_id uuid not null,
  work text not null,
  -- The table that is filled apart from the real one, or NULL when the real one catches up.
  stage uuid,
  first_batch integer not null default 1,
  turns integer not null default 0,
  primary key (scope_id, work)
);
