import { RELATION_MACROS } from './relation-macros.js';

/**
 * The `dbt` namespace for PostgreSQL: a signature and a body for each macro. A call goes through dispatch, so a
 * project's `postgres__x` or `default__x` replaces the body. They are text here so that a bundle needs no files.
 */
export const DBT_MACROS: Readonly<Record<string, string>> = {
  'type_string()': 'TEXT',
  'type_timestamp()': 'TIMESTAMP',
  'type_float()': 'FLOAT',
  'type_numeric()': 'numeric(28,6)',
  'type_bigint()': 'bigint',
  'type_int()': 'INT',
  'type_boolean()': 'BOOLEAN',

  'current_timestamp()': 'now()',
  'current_timestamp_backcompat()': 'current_timestamp::timestamp',
  'current_timestamp_in_utc_backcompat()': "(current_timestamp at time zone 'utc')::timestamp",
  'snapshot_get_time()': 'now()::timestamp without time zone',
  'date(year, month, day)': `to_date('{{ modules.datetime.date(year, month, day) }}', 'YYYY-MM-DD')`,
  'snapshot_string_as_time(timestamp)': "'{{ timestamp }}'::timestamp without time zone",
  'py_current_timestring()': "{{ return(modules.datetime.datetime.now().strftime('%Y%m%d%H%M%S%f')) }}",
  'convert_datetime(date_str, date_fmt)':
    '{{ return(modules.datetime.datetime.strptime(date_str.strip(), date_fmt)) }}',
  "dates_in_range(start_date_str, end_date_str=none, in_fmt='%Y%m%d', out_fmt='%Y%m%d')": `
    {%- set first = dbt.convert_datetime(start_date_str, in_fmt) -%}
    {%- set last = first if end_date_str is none else dbt.convert_datetime(end_date_str, in_fmt) -%}
    {%- if last < first %}{{ exceptions.raise_compiler_error('The range starts at ' ~ first ~ ', after its end, ' ~ last ~ '.') }}{% endif -%}
    {%- set days = [] -%}
    {%- for step in range((last - first).days + 1) -%}
      {%- set day = first + modules.datetime.timedelta(step) -%}
      {%- do days.append(day.strftime(out_fmt) if out_fmt else day) -%}
    {%- endfor -%}
    {{ return(days) }}`,
  "partition_range(raw_partition_date, date_fmt='%Y%m%d')": `
    {%- set ends = (raw_partition_date ~ '').split(',') -%}
    {%- if ends | length > 2 %}{{ exceptions.raise_compiler_error(raw_partition_date ~ ' must be one date, or two with a comma between.') }}{% endif -%}
    {{ return(dbt.dates_in_range(ends[0], ends[-1], date_fmt)) }}`,
  'date_trunc(datepart, date)': "date_trunc('{{ datepart }}', {{ date }})",
  'dateadd(datepart, interval, from_date_or_timestamp)': `
    {%- set step = '3 month' if datepart | lower == 'quarter' else '1 ' ~ datepart -%}
    ({{ from_date_or_timestamp }} + interval '{{ step }}' * ({{ interval }}))`,
  'last_day(date, datepart)': `
    cast({{ dbt.dateadd(datepart, 1, dbt.date_trunc(datepart, date)) }} - interval '1 day' as date)`,
  'default_last_day(date, datepart)': '{{ dbt.default__last_day(date, datepart) }}',
  // It counts the boundaries crossed. Weeks start on Sunday, and 0001-01-07 was one.
  'datediff(first_date, second_date, datepart)': `
    {%- set part = datepart | lower -%}
    {%- set months = {'year': 12, 'quarter': 3, 'month': 1} -%}
    {%- set seconds = {'hour': 3600, 'minute': 60, 'second': 1, 'millisecond': '0.001', 'microsecond': '0.000001'} -%}
    {%- if part not in months and part not in seconds and part not in ['week', 'day'] -%}
      {{ exceptions.raise_compiler_error('datediff does not know the date part ' ~ datepart ~ '.') }}
    {%- endif -%}
    (
    {%- for moment in [second_date, first_date] -%}
      {%- set day = '(' ~ moment ~ ')::date' -%}
      {%- if part == 'day' -%}
        {{ day }}
      {%- elif part == 'week' -%}
        ({{ day }} - date '0001-01-07') / 7
      {%- elif part in months -%}
        floor((date_part('year', {{ day }}) * 12 + date_part('month', {{ day }}) - 1) / {{ months[part] }})
      {%- else -%}
        floor(extract(epoch from ({{ moment }})::timestamp) / {{ seconds[part] }})
      {%- endif -%}
      {{ ' - ' if loop.first }}
    {%- endfor -%}
    ){{ '::double precision' if part in seconds }}`,
  'generate_series(upper_bound)': `
    select generated_number from generate_series(1, {{ upper_bound }}) as generated_number order by 1`,
  'get_intervals_between(start_date, end_date, datepart)': `
    {{ return(run_query('select ' ~ dbt.datediff(start_date, end_date, datepart))[0][0] if execute else 1) }}`,
  'get_powers_of_two(upper_bound)': '{{ return([1, (upper_bound | int - 1).bit_length()] | max) }}',
  'date_spine(datepart, start_date, end_date)': `
    select {{ dbt.dateadd(datepart, 'step', start_date) }} as date_{{ datepart }}
    from generate_series(0, {{ dbt.datediff(start_date, end_date, datepart) }}::integer - 1) as step`,

  'cast(field, type)': 'cast({{ field }} as {{ type }})',
  'safe_cast(field, type)': 'cast({{ field }} as {{ type }})',
  'cast_bool_to_text(field)': 'cast({{ field }} as TEXT)',
  'concat(fields)': "{{ fields | join(' || ') }}",
  'hash(field)': 'md5(cast({{ field }} as TEXT))',
  'snapshot_hash_arguments(args)': `
    md5({% for part in args %}coalesce(({{ part }})::varchar, ''){{ " || '|' || " if not loop.last }}{% endfor %})`,
  'length(expression)': 'length({{ expression }})',
  'position(substring_text, string_text)': 'position({{ substring_text }} in {{ string_text }})',
  'replace(field, old_chars, new_chars)': 'replace({{ field }}, {{ old_chars }}, {{ new_chars }})',
  'right(string_text, length_expression)': 'right({{ string_text }}, {{ length_expression }})',
  'split_part(string_text, delimiter_text, part_number)':
    'split_part({{ string_text }}, {{ delimiter_text }}, {{ part_number }})',
  'string_literal(value)': "'{{ value }}'",
  'escape_single_quotes(expression)': `{{ expression | replace("'", "''") }}`,
  'equals(expr1, expr2)': '(({{ expr1 }}) is not distinct from ({{ expr2 }}))',
  'except()': 'except',
  'intersect()': 'intersect',

  'any_value(expression)': 'min({{ expression }})',
  'bool_or(expression)': 'bool_or({{ expression }})',
  'listagg(measure, delimiter_text="\',\'", order_by_clause=none, limit_num=none)': `
    {%- if limit_num -%}
      array_to_string((array_agg({{ measure }} {{ order_by_clause or '' }}))[1:{{ limit_num }}], {{ delimiter_text }})
    {%- else -%}
      string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }})
    {%- endif -%}`,
  "array_construct(inputs=[], data_type='integer')": `
    array[{{ inputs | join(', ') }}]{{ '::' ~ data_type ~ '[]' if not inputs }}`,
  'array_append(array, new_element)': 'array_append({{ array }}, {{ new_element }})',
  'array_concat(array_1, array_2)': 'array_cat({{ array_1 }}, {{ array_2 }})',

  'generate_schema_name(custom_schema_name=none, node=none)': `
    {{ target.schema }}{{ '_' ~ (custom_schema_name | trim) if custom_schema_name is not none }}`,
  'generate_schema_name_for_env(custom_schema_name, node)': `
    {{ (custom_schema_name | trim) if custom_schema_name is not none and target.name == 'prod' else target.schema }}`,
  'generate_alias_name(custom_alias_name=none, node=none)': `
    {%- if custom_alias_name -%}
      {{ custom_alias_name | trim }}
    {%- else -%}
      {{ node.name }}{{ '_v' ~ (node.version | replace('.', '_')) if node.version }}
    {%- endif -%}`,
  'generate_database_name(custom_database_name=none, node=none)': '{{ custom_database_name or target.database }}',

  ...RELATION_MACROS,

  'set_sql_header(config)': "{% do config.set('sql_header', caller()) %}",
  'make_hook_config(sql, inside_transaction)': "{{ tojson({'sql': sql, 'transaction': inside_transaction}) }}",
  'before_begin(sql)': '{{ dbt.make_hook_config(sql, false) }}',
  'in_transaction(sql)': '{{ dbt.make_hook_config(sql, true) }}',
  'after_commit(sql)': '{{ dbt.make_hook_config(sql, false) }}',

  'get_where_subquery(relation)': `
    {%- set condition = config.get('where') -%}
    {{ return('(select * from ' ~ relation ~ ' where ' ~ condition ~ ') dbt_subquery' if condition else relation) }}`,
  'test_not_null(model, column_name)': `
    select {{ '*' if should_store_failures() else column_name }}
    from {{ model }}
    where {{ column_name }} is null`,
  'test_unique(model, column_name)': `
    select {{ column_name }} as unique_field, count(*) as n_records
    from {{ model }}
    where ({{ column_name }}) is not null
    group by 1
    having count(*) > 1`,
  'test_accepted_values(model, column_name, values, quote=true)': `
    select {{ column_name }} as value_field, count(*) as n_records
    from {{ model }}
    where ({{ column_name }}) not in (
      {%- for value in values -%}
        {#- A quote that was doubled for dbt's sake stays one quote. -#}
        {{ "'" ~ (value | string | replace("''", "'") | replace("'", "''")) ~ "'" if quote else value }}
        {{- ', ' if not loop.last }}
      {%- endfor -%}
    )
    group by 1`,
  'test_relationships(model, column_name, to, field)': `
    select from_field
    from (select {{ column_name }} as from_field from {{ model }}) as child
    where from_field is not null
      and not exists (select from (select {{ field }} as to_field from {{ to }}) as parent where to_field = from_field)`,
};
