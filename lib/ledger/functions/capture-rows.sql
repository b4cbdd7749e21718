-- Turns the texts in a capture's log into rows of the snapshot's query. These temporary objects take part:
--
--   annals_log           the rows taken from the log, the old ones with the sign -1 and the new ones with +1
--   annals_parsed        some of those, in the columns that the source has today
--   annals_logged_query  the snapshot's query on that
--   annals_logged_keyed  the plan's view of that, with keys and times
--   annals_logged        all that this view gave

create or replace function annals.open_log(query regclass) returns void
language plpgsql as $$
declare
  source constant jsonb := annals.single_table(query);
begin
  perform set_config('annals.log_source', (source - '{before, after}'::text[])::text, true);
  create temp table annals_log (
    place bigint, log_row tid, transaction_id xid8, sign integer, written_at timestamptz, relation oid, content text, fields integer
  );
  execute format($table$
    create temp table annals_parsed as
    select null::bigint as annals_place, null::xid8 as annals_transaction, null::integer as annals_sign, * from %s
    with no data$table$, source->>'from');
  -- A trigger's row has no value in a virtual column.
  execute format($view$
    create temp view annals_logged_query as
    select annals_place, annals_transaction, annals_sign, annals_result.*
    from pg_temp.annals_parsed cross join lateral (%s) as annals_result$view$,
    annals.query_over(source, (
      select 'select ' || string_agg(case attgenerated
        when 'v' then format('(%s)::%s as %I', pg_get_expr(adbin, adrelid), format_type(atttypid, atttypmod), attname)
        else format('annals_parsed.%I', attname)
      end, ', ' order by attnum)
      from pg_attribute
      left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
      where attrelid = (source->>'table')::oid and attnum > 0 and not attisdropped
    )));
end
$$;

-- Whether a text that was written in one of a table's earlier columns has the same value in today's type.
create or replace function annals.keeps_meanings(table_id oid, earlier_columns jsonb) returns boolean
language sql stable as $$
  select coalesce(bool_and(
    (earlier.type, modifier) = (later.type, atttypmod)
    or (earlier.type in ('smallint', 'integer', 'bigint') and later.type in ('integer', 'bigint', 'numeric'))
    or (earlier.type in ('text', 'character varying') and later.type in ('text', 'character varying'))
    -- The scale is in the modifier's last eleven bits.
    or ((earlier.type, later.type) = ('numeric', 'numeric')
      and (atttypmod = -1 or (modifier <> -1 and (atttypmod - 4) & 2047 >= (modifier - 4) & 2047)))
  ), true)
  from jsonb_to_recordset(earlier_columns) as earlier (number integer, type text, modifier integer)
  join pg_attribute on (attrelid, attnum) = (table_id, number) and not attisdropped,
  lateral (select atttypid::regtype::text as type) as later
$$;

-- The layouts that a table's rows may have had since it was `kept`: today's name of each field, or null for a dropped
-- column. Columns are added at the end, so the number of fields mostly tells which. Where it does not, there are no names.
create or replace function annals.layouts_since(part pg_class, kept jsonb) returns table (fields integer, names text[])
language sql stable as $$
  with columns as (
    select attnum, case when not attisdropped then attname::text end as name
    from pg_attribute
    where attrelid = part.oid and (
      attnum > coalesce((kept->>'columnsEverAdded')::integer, 0)
      or kept->'columns' @> jsonb_build_array(jsonb_build_object('number', attnum))
    )
  ),
  before_drops as (
    select array(select name from columns where attnum <= last.attnum order by attnum) as names
    from columns as last
    where attnum >= coalesce((kept#>>'{columns,-1,number}')::integer, 0)
  ),
  possible as (
    select cardinality(names) - drops as fields,
      case
        -- A rewrite forgets which value an added column had in the older rows.
        when (kept->>'file')::oid <> part.relfilenode and cardinality(live) < (select count(name) from columns) then null
        when drops = 0 then names
        when drops = cardinality(names) - cardinality(live) then live
      end as names
    from before_drops, array_remove(names, null) as live, generate_series(0, cardinality(names) - cardinality(live)) as drops
  )
  select fields, case when count(names) = count(*) and count(distinct names) = 1 then min(names) end from possible group by fields
$$;

-- The same for all tables that may have rows in the log. One that is gone is read by its columns' names, if it
-- had all of today's, in their order and types.
create or replace function annals.log_layouts(kept jsonb, source jsonb) returns table (relation oid, fields integer, names text[])
language plpgsql stable as $$
declare
  root constant oid := source->>'table';
  has_same_oids constant boolean := kept->>'database' = annals.database_stamp();
  earlier_columns constant jsonb := kept#>array['parts', kept->>'table', 'columns'];
begin
  if has_same_oids and root = (kept->>'table')::oid and not annals.keeps_meanings(root, earlier_columns) then
    return;
  end if;
  return query
    select part.oid, layout.*
    from annals.captured_parts(source) as part,
      annals.layouts_since(part, case when has_same_oids then kept#>array['parts', part.oid::text] end) as layout;
  -- A table that has lost its place to another may have been written since.
  if has_same_oids and root <> (kept->>'table')::oid and exists (select from pg_class where oid = (kept->>'table')::oid) then
    return;
  end if;
  return query
    select key::oid, jsonb_array_length(value->'columns'), array(select one->>'name' from jsonb_array_elements(value->'columns') as one)
    from jsonb_each(kept->'parts')
    where key::oid not in (select oid from annals.captured_parts(source))
      and array(
        select one - 'number' from jsonb_array_elements(earlier_columns) as one
        where one->>'name' in (select attname::text from pg_attribute where attrelid = root)
      ) = array(
        select jsonb_build_object('name', attname, 'type', atttypid::regtype, 'modifier', atttypmod) from pg_attribute
        where attrelid = root and attnum > 0 and not attisdropped
        order by attnum
      );
end
$$;

-- A virtual column is computed again. The text of a `regclass` and its like follows the writer's search path, and no query
-- that can be captured uses one.
create or replace function annals.logged_columns(table_id oid) returns setof pg_attribute
language sql stable as $$
  select * from pg_attribute
  where attrelid = table_id and attnum > 0 and not attisdropped and attgenerated <> 'v'
    and not (atttypid < 16384 and atttypid::regtype::text ~ '^reg')
$$;

-- The statement that fills `annals_parsed` from the rows of one layout whose places are between $1 and $2.
-- A column that came later has the value that PostgreSQL gives to the table's older rows. No type is named, since one may
-- be in a schema that this login may not use.
create or replace function annals.log_parser(root oid, relations oid[], names text[]) returns text
language plpgsql as $$
declare
  row_type constant text := 'annals_layout_' || md5(names::text);
begin
  if to_regtype('pg_temp.' || row_type) is null then
    execute (
      select format('create temp table %s as select %s from pg_temp.annals_parsed with no data', row_type,
        string_agg(format('%s as field_%s', coalesce(quote_ident(attname), 'null::text'), place), ', ' order by place))
      from unnest(names) with ordinality as field (name, place)
      left join annals.logged_columns(root) on attname = name::name
    );
  end if;
  return (
    select format($insert$
      insert into pg_temp.annals_parsed (annals_place, annals_transaction, annals_sign, %s)
      select place, transaction_id, sign, %s
      from (
        select place, transaction_id, sign, content::pg_temp.%s as cells from pg_temp.annals_log
        where place between $1 and $2 and relation = any(%L) and coalesce(fields = %s, true)
        offset 0
      ) as log$insert$,
      string_agg(quote_ident(wanted.attname), ', '),
      string_agg(case
        when field is not null then format('(cells).field_%s', field)
        else quote_nullable(array_to_string(own.attmissingval, ''))
      end, ', '),
      row_type, relations, cardinality(names))
    from annals.logged_columns(root) as wanted
    cross join array_position(names, wanted.attname::text collate "default") as field
    left join pg_attribute as own on (own.attrelid, own.attname) = (relations[1], wanted.attname)
  );
end
$$;

-- Fills `annals_logged` from `annals_log`, and gives the number of transactions that had to be left out in part. A state
-- that today's types or the query fail on must not stop every run from now on, so such rows are found by halving.
create or replace function annals.read_log_rows(kept jsonb) returns bigint
language plpgsql as $$
declare
  source constant jsonb := current_setting('annals.log_source');
  most_tries constant integer := 500;
  layouts jsonb;
  parsers text[];
  parser text;
  pending int8range[] := array['[0, 9000000000000000000)'::int8range];
  tries integer := 0;
  first bigint;
  last bigint;
  incomplete xid8[];
begin
  if not exists (select from pg_temp.annals_log) then
    return 0;
  end if;
  select coalesce(jsonb_agg(layout), '[]') into layouts from annals.log_layouts(kept, source) as layout;
  update pg_temp.annals_log set fields = 1 + length(regexp_replace(content, '"[^"]*"|[^,"]+', '', 'g'))
  where relation in (select relation from jsonb_to_recordset(layouts) as layout (relation oid) group by 1 having count(*) > 1);
  with logged as (
    select relation, fields, array_agg(distinct transaction_id) as transactions from pg_temp.annals_log group by 1, 2
  ),
  matched as (
    select logged.*, names from logged
    left join jsonb_to_recordset(layouts) as layout (relation oid, fields integer, names text[])
      on layout.relation = logged.relation and coalesce(layout.fields = logged.fields, true)
  )
  select
    array(
      select annals.log_parser((source->>'table')::oid, array_agg(relation), names) from matched
      where names is not null
      group by names
    ),
    array(select unnest(transactions) from matched where names is null)
  into parsers, incomplete;

  while cardinality(pending) > 0 loop
    select min(place), max(place) into first, last from pg_temp.annals_log
    where place >= lower(pending[1]) and place < upper(pending[1]);
    pending := pending[2:];
    continue when first is null;
    tries := tries + 1;
    begin
      foreach parser in array parsers loop
        execute parser using first, last;
      end loop;
      execute 'insert into pg_temp.annals_logged select * from pg_temp.annals_logged_keyed';
      if tries > 1 then
        truncate pg_temp.annals_parsed;
      end if;
    exception when data_exception or integrity_constraint_violation or undefined_object or undefined_table then
      create index if not exists annals_log_place on pg_temp.annals_log (place);
      if first < last and tries < most_tries then
        pending := pending || int8range(first, (first + last) / 2, '[]') || int8range((first + last) / 2, last, '(]');
      else
        incomplete := incomplete || array(select transaction_id from pg_temp.annals_log where place between first and last);
      end if;
    end;
  end loop;

  if cardinality(incomplete) > 0 then
    -- Without its new row, an update would look like a deletion. Old rows that the transaction itself had written stay.
    execute $delete$
      delete from pg_temp.annals_logged
      where annals_place in (
        select unnest((array_agg(place) filter (where sign < 0))[1:-sum(sign)]) from pg_temp.annals_log
        where transaction_id in (select unnest($1))
        group by transaction_id, content collate "C"
        having sum(sign) < 0
      )$delete$ using incomplete;
  end if;
  return (select count(distinct id) from unnest(incomplete) as id);
end
$$;
