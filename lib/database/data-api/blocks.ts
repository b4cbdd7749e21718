import { quoteLiteral, raw, type Sql, sql } from '../sql.js';

/*
 * The Data API parses the text of a call, and limits a row to 64 KB and a result to 1 MiB. So the caller's statement
 * goes into the setting `annals.statement`, these fixed blocks run it, and its result comes back through the setting
 * `annals.page` as base64, whose size no escaping can change. None of it needs the ledger's schema.
 */

const PIECE_CHARACTERS = 60_000;
const PIECES = 17;
export const PAGE_BYTES = (PIECES * PIECE_CHARACTERS * 3) / 4;

export const SELECT_PAGE = sql`
  select substr(page, start, ${PIECE_CHARACTERS})
    from current_setting('annals.page') as page, generate_series(1, length(page), ${PIECE_CHARACTERS}) as start
   order by start`;

/** EXECUTE refuses `select … into` as its last statement, so another follows. */
const EXECUTE = `execute current_setting('annals.statement') || '; do ''begin end'''`;

/** The cursor of an earlier result would keep its tables from being altered or dropped. */
const CLOSE_CURSOR =
  "if exists (select from pg_cursors where name = 'annals_rows') then execute 'close annals_rows'; end if;";

/** Finds the type and modifier of each of `names`. Only a table shows modifiers, so it makes one without rows. */
const FIND_TYPES = `
  aliases := (select string_agg('c' || n, ',') from generate_series(1, cardinality(names)) as n);
  foreach shape in array array[
    format('(%s) as %s', aliases, statement),
    format('as with annals_q (%s) as (%s) table annals_q', aliases, statement)
  ] loop
    begin
      execute format('create temp table annals_shape %s with no data', shape);
      select array_agg(atttypid order by attnum), array_agg(atttypmod order by attnum) into types, modifiers
        from pg_attribute where attrelid = to_regclass('pg_temp.annals_shape') and attnum > 0;
      drop table pg_temp.annals_shape;
      exit;
    exception when others then null;
    end;
  end loop;

  -- No table can hold a pseudo-type, or the result of a statement such as show.
  for n in coalesce(cardinality(types), 0) + 1 .. cardinality(names) loop
    shape := format('select c%s as c from (%s) as q (%s) limit 0', n, statement, aliases);
    begin
      execute format('create temp table annals_shape as %s with no data', shape);
      select atttypid, atttypmod into type_id, modifier
        from pg_attribute where attrelid = to_regclass('pg_temp.annals_shape') and attnum = 1;
      drop table pg_temp.annals_shape;
    exception when others then
      modifier := -1;
      begin
        execute format('select pg_typeof(c) from (select) as one left join (%s) as q on true', shape) into type_id;
      exception when others then
        if array_position(names, names[n]) < n then
          raise ambiguous_column using message = format('Two columns are named %I. Rename one.', names[n]);
        end if;
        execute format('do %L', format(
          'declare r record; begin execute %L into r; perform set_config(%L, pg_typeof(r.%I)::oid::text, true); end',
          'fetch 0 from annals_rows', 'annals.type', names[n]));
        type_id := current_setting('annals.type');
      end;
    end;
    types[n] := type_id;
    modifiers[n] := modifier;
  end loop;`;

export function performBlock(isReadOnly: boolean): Sql {
  return block(`begin ${CLOSE_CURSOR} ${withReadOnlyMode(`${EXECUTE};`, isReadOnly)} end`);
}

/** Opens the cursor, and leaves a page with its fields as JSON. A statement without a result is run, and gives null. */
export function openBlock(isReadOnly: boolean): Sql {
  const open = `
    begin
      open result no scroll for execute statement;
    exception when invalid_cursor_definition then
      ${EXECUTE};
      perform set_config('annals.page', encode('null', 'base64'), true);
      return;
    end;
    execute 'fetch 0 from annals_rows' into blank;`;
  return block(`
    declare
      statement constant text := current_setting('annals.statement');
      result refcursor := 'annals_rows';
      blank record;
      names text[]; types oid[]; modifiers integer[];
      aliases text; shape text; type_id oid; modifier integer; fields text;
    begin
      ${CLOSE_CURSOR}
      ${withReadOnlyMode(open, isReadOnly)}
      names := array(select json_object_keys(row_to_json(blank)));
      ${FIND_TYPES}

      with recursive field (place, name, type, typmod) as (
        select place, name, type, typmod
          from unnest(names, types, modifiers) with ordinality as given (name, type, typmod, place)
        union all
        select place, name, typbasetype, typtypmod from field join pg_type on oid = type where typtype = 'd'
      )
      select coalesce(json_agg(json_build_array(name, type::bigint, typmod) order by place), '[]') into fields
        from field join pg_type on oid = type where typtype <> 'd';
      perform set_config('annals.page', ${base64(`convert_to(fields, 'UTF8')`)}, true);
      perform set_config('annals.rest', '', true);
    end`);
}

/** Fills the next page with rows, each printed as a record and ended by a zero byte. The last page is a short one. */
export function fillBlock(isReadOnly: boolean): Sql {
  const fetch = `
    while size < ${PAGE_BYTES} loop
      fetch result into fetched;
      exit when not found;
      line := convert_to(fetched::text, 'UTF8') || decode('00', 'hex');
      lines := array_append(lines, line);
      size := size + length(line);
    end loop;`;
  return block(`
    declare
      result refcursor := 'annals_rows';
      fetched record;
      line bytea := decode(current_setting('annals.rest'), 'base64');
      lines bytea[] := array[line];
      size bigint := length(line);
      bytes bytea;
    begin
      ${withReadOnlyMode(fetch, isReadOnly)}
      bytes := (select string_agg(part, '') from unnest(lines) as part);
      perform set_config('annals.page', ${base64(`substr(bytes, 1, ${PAGE_BYTES})`)}, true);
      perform set_config('annals.rest', encode(substr(bytes, ${PAGE_BYTES + 1}), 'base64'), true);
    end`);
}

/** The handler makes a subtransaction. Read-only mode ends with it, so that the types can be found afterwards. */
function withReadOnlyMode(steps: string, isReadOnly: boolean): string {
  if (!isReadOnly) return steps;
  return `
    begin
      set transaction read only;
      ${steps}
    exception when read_only_sql_transaction then raise;
    end;`;
}

function base64(bytes: string): string {
  return `replace(encode(${bytes}, 'base64'), chr(10), '')`;
}

/** In single quotes, because nothing says that the Data API knows dollar quotes. */
function block(body: string): Sql {
  return raw(`do ${quoteLiteral(body)}`);
}
