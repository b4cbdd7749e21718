-- Prepares the schemas and tables that nodes write.

create or replace function annals.make_schemas(names jsonb) returns void
language plpgsql as $$
declare
  wanted text;
begin
  if not exists (select jsonb_array_elements_text(names) except select nspname from pg_namespace) then
    return;
  end if;
  -- Two concurrent `create schema if not exists` can fail, and it needs a right that an existing schema does not.
  perform pg_advisory_xact_lock(1634626100, 1);
  for wanted in select jsonb_array_elements_text(names) except select nspname from pg_namespace loop
    execute format('create schema if not exists %I', wanted);
  end loop;
end
$$;

-- Turns on the policy of `superseded`, once that is granted to another role. It is off until then, because pg_dump refuses
-- a table with row security to all but its owner. It has its owner's rights, since a run may have only grants.
create or replace function annals.hide_tracked_rows() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if exists (
    select from pg_class, aclexplode(relacl)
    where oid = 'annals.superseded'::regclass and not relrowsecurity and grantee <> relowner
  ) then
    alter table annals.superseded enable row level security;
  end if;
end
$$;

-- Foreign keys of our own models that point at a table would stop it being rebuilt. They return when those models run.
create or replace function annals.drop_foreign_keys_to(relation regclass) returns void
language plpgsql as $$
declare
  statement text;
begin
  for statement in
    select format('alter table %s drop constraint %I', conrelid::regclass, conname)
    from pg_constraint
    join pg_class on pg_class.oid = conrelid
    join pg_namespace on pg_namespace.oid = relnamespace
    where confrelid = relation and contype = 'f' and exists (
      select from annals.entries where status = 'success' and (schema_name, table_name) = (nspname, relname)
    )
  loop
    execute statement;
  end loop;
end
$$;

-- Deletes a table's rows. After a `truncate`, a reader whose snapshot is older would see none, neither old nor new.
-- It truncates where there is no other session and no autovacuum, and where a delete would set off users' own
-- foreign keys, triggers, rules or policies.
create or replace function annals.empty_table(relation regclass) returns void
language plpgsql as $$
begin
  if current_setting('annals.only_session', true) = 'on'
    or exists (select from pg_constraint where confrelid = relation and conrelid <> relation)
    or exists (select from pg_trigger where tgrelid = relation and not tgisinternal and tgtype & 8 <> 0)
    or exists (select from pg_rewrite where ev_class = relation)
    or row_security_active(relation)
  then
    execute format('truncate %s', relation);
    return;
  end if;
  perform annals.ensure_replica_identity(relation);
  execute format('delete from %s', relation);
end
$$;

-- What follows `alter table` to give a table its present constraints again.
create or replace function annals.constraints_of(relation regclass) returns jsonb
language sql stable set search_path = pg_catalog as $$
  select to_jsonb(array(
    select format('alter %I set not null', attname) from pg_attribute where attrelid = relation and attnum > 0 and attnotnull
  ) || array(
    select format('add constraint %I %s', conname, pg_get_constraintdef(oid))
    from pg_constraint where conrelid = relation and contype in ('c', 'f', 'p', 'u', 'x')
    order by contype = 'f', conname
  ))
$$;

-- Drops a table's constraints, indexes, triggers and policies, for hooks and configuration that add them on every run.
create or replace function annals.strip_table(relation regclass) returns void
language plpgsql as $$
declare
  statement text;
begin
  for statement in
    select format('alter table %s drop constraint if exists %I', relation, conname)
    from pg_constraint where conrelid = relation and contype in ('c', 'f', 'p', 'u', 'x')
    union all
    select format('drop index if exists %s', indexrelid::regclass) from pg_index where indrelid = relation
    union all
    select format('drop trigger %I on %s', tgname, relation) from pg_trigger where tgrelid = relation and not tgisinternal
    union all
    select format('drop policy %I on %s', polname, relation) from pg_policy where polrelid = relation
    union all
    select format('alter table %s alter %I drop not null', relation, attname)
    from pg_attribute where attrelid = relation and attnum > 0 and attnotnull and attidentity = ''
  loop
    execute statement;
  end loop;
end
$$;

-- Makes a relation's grants exactly these: an object of privilege to roles.
create or replace function annals.set_grants(relation regclass, wanted jsonb) returns void
language plpgsql as $$
declare
  statement text;
begin
  for statement in
    with held as (
      select lower(privilege_type) as privilege, case grantee when 0 then 'public' else grantee::regrole::text end as role
      from pg_class, aclexplode(relacl)
      where oid = relation and grantee <> relowner
    ),
    listed as (
      select lower(key) as privilege,
        -- A name is taken as written if there is such a role, and otherwise as SQL would read it.
        case
          when lower(name) = 'public' then 'public'
          else coalesce(to_regrole(quote_ident(name))::text, name::regrole::text)
        end as role
      from jsonb_each(wanted), jsonb_array_elements_text(value) as name
    )
    select format('revoke %s on %s from %s', privilege, relation, role) from (table held except table listed) as stale
    union all
    select format('grant %s on %s to %s', privilege, relation, role) from (table listed except table held) as missing
  loop
    execute statement;
  end loop;
end
$$;

-- The select list that gives a relation's rows without annals' own columns.
create or replace function annals.visible_columns(relation text) returns text
language sql stable as $$
  select coalesce(string_agg(quote_ident(attname), ', ' order by attnum), '*')
  from pg_attribute
  where attrelid = to_regclass(relation) and attnum > 0 and not attisdropped
    and attname not in ('annals_opened_by', 'annals_closed_by')
$$;
