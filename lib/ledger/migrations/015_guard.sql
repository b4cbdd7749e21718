-- breaking
--
-- History tables get triggers that refuse the updates of earlier releases.

-- Rows that a connection in replica mode took out of a history table (-1) or put in their place (+1), as text.
create table annals.stray_rows (
  table_id uuid not null,
  sign smallint not null,
  content text not null
);
create index on annals.stray_rows (table_id);

-- A publication of all tables forbids updates and deletes in a table without a key.
alter table annals.stray_rows replica identity full;
alter table annals.superseded replica identity full;
