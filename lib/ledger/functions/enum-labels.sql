-- Renaming an enum's label changes every row that has it, without a write. These notice that in history tables.

-- The enum that a type is, or is a domain or an array of.
create or replace function annals.enum_in(type_id oid) returns oid
language plpgsql stable strict as $$
begin
  return (
    select case typtype when 'e' then oid else annals.enum_in(coalesce(nullif(typbasetype, 0), nullif(typelem, 0))) end
    from pg_type
    where oid = type_id
  );
end
$$;

create or replace function annals.labels_now(relation oid)
returns table (column_name text, type_name text, label_oids oid[], labels text[])
language sql stable set search_path = pg_catalog as $$
  select attname::text, format_type(atttypid, null), label_oids, labels
  from (
    select attname, atttypid, annals.enum_in(atttypid) as enum_id
    from pg_attribute
    where attrelid = relation and attnum > 0 and not attisdropped
    offset 0
  ) as columns,
  lateral (
    select array_agg(oid order by enumsortorder) as label_oids, array_agg(enumlabel::text order by enumsortorder) as labels
    from pg_enum
    where enumtypid = enum_id
  ) as listed
  where labels is not null
$$;

-- The labels that were renamed since they were noted: a list of `column`, `from` and `to`.
create or replace function annals.renamed_labels(history uuid, relation oid) returns jsonb
language plpgsql stable as $$
begin
  if not exists (select from annals.enum_labels where table_id = history) then
    return '[]';
  end if;
  return (
    select coalesce(jsonb_agg(jsonb_build_object('column', column_name, 'from', label, 'to', successor) order by column_name, place), '[]')
    from annals.enum_labels as noted
    join annals.labels_now(relation) as present using (column_name),
    unnest(noted.label_oids, noted.labels) with ordinality as earlier (label_oid, label, place),
    lateral (
      select case
        when noted.label_oids <@ present.label_oids then present.labels[array_position(present.label_oids, label_oid)]
        -- A dump gives labels new oids, and keeps their order.
        when (noted.type_name, cardinality(noted.labels)) = (present.type_name, cardinality(present.labels))
          then present.labels[place]
      end as successor
    ) as found
    where table_id = history and successor <> label
  );
end
$$;

-- It keeps the earlier labels while a rename has not been dealt with.
create or replace function annals.note_labels(history uuid, relation regclass) returns void
language plpgsql as $$
begin
  if annals.renamed_labels(history, relation) = '[]' then
    delete from annals.enum_labels where table_id = history;
    insert into annals.enum_labels select history, * from annals.labels_now(relation);
  end if;
end
$$;
