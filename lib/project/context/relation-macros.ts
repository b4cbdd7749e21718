/** dbt's macros that write or run statements on relations. No drop cascades, since a dependent object may be history. */
export const RELATION_MACROS: Readonly<Record<string, string>> = {
  "make_temp_relation(base_relation, suffix='__dbt_tmp')": `
    {%- set name = base_relation.identifier[:63 - suffix | length] ~ suffix -%}
    {{ return(api.Relation.create(identifier=name, type=base_relation.type)) }}`,
  "make_intermediate_relation(base_relation, suffix='__dbt_tmp')": `
    {{ return(base_relation.replace_path(identifier=base_relation.identifier[:63 - suffix | length] ~ suffix)) }}`,
  "make_backup_relation(base_relation, backup_relation_type, suffix='__dbt_backup')": `
    {{ return(dbt.make_intermediate_relation(base_relation, suffix).incorporate(type=backup_relation_type)) }}`,
  'get_or_create_relation(database, schema, identifier, type)': `
    {%- set found = adapter.get_relation(database, schema, identifier) -%}
    {{ return((found is not none, found or api.Relation.create(database, schema, identifier, type))) }}`,

  "create_table_as(temporary, relation, compiled_code, language='sql')": `
    {{ config.get('sql_header') or '' }}
    create {{ 'temporary' if temporary else 'unlogged' if config.get('unlogged') }} table {{ relation }} as (
      {{ compiled_code }}
    );`,
  'create_view_as(relation, sql)': `
    {{ config.get('sql_header') or '' }}
    create view {{ relation }} as (
      {{ sql }}
    );`,
  'get_create_table_as_sql(temporary, relation, sql)': '{{ dbt.create_table_as(temporary, relation, sql) }}',
  'get_create_view_as_sql(relation, sql)': '{{ dbt.create_view_as(relation, sql) }}',
  'get_create_materialized_view_as_sql(relation, sql)': `
    create materialized view if not exists {{ relation }} as {{ sql }}
    {% for index in config.get('indexes') or [] %}; {{ dbt.get_create_index_sql(relation, index) }}{% endfor %}`,
  'get_create_sql(relation, sql)': `
    {%- if relation.is_table -%} {{ dbt.get_create_table_as_sql(false, relation, sql) }}
    {%- elif relation.is_view -%} {{ dbt.get_create_view_as_sql(relation, sql) }}
    {%- else -%} {{ dbt.get_create_materialized_view_as_sql(relation, sql) if relation.sql_type() }}
    {%- endif -%}`,
  'get_replace_view_sql(relation, sql)': `
    create or replace view {{ relation }} as (
      {{ sql }}
    );`,
  // The query may read the relation that it replaces, so the new one is made first, under another name.
  'get_replace_sql(existing_relation, target_relation, sql)': `
    {%- if existing_relation.is_view and target_relation.is_view -%}
      {{ dbt.get_replace_view_sql(target_relation, sql) }}
    {%- else -%}
      {%- set successor = dbt.make_intermediate_relation(target_relation) -%}
      {{ dbt.get_create_sql(successor, sql) }};
      {{ dbt.get_drop_sql(existing_relation) }};
      {{ dbt.get_rename_sql(successor, adapter.quote(target_relation.identifier)) }}
    {%- endif -%}`,
  'refresh_materialized_view(relation)': 'refresh materialized view {{ relation }}',

  'get_rename_sql(relation, new_name)': 'alter {{ relation.sql_type() }} {{ relation }} rename to {{ new_name }}',
  'get_rename_table_sql(relation, new_name)': 'alter table {{ relation }} rename to {{ new_name }}',
  'get_rename_view_sql(relation, new_name)': 'alter view {{ relation }} rename to {{ new_name }}',
  'get_rename_materialized_view_sql(relation, new_name)':
    'alter materialized view {{ relation }} rename to {{ new_name }}',
  'rename_relation(from_relation, to_relation)': '{% do adapter.rename_relation(from_relation, to_relation) %}',

  'get_drop_sql(relation)': 'drop {{ relation.sql_type() }} if exists {{ relation }}',
  'drop_table(relation)': 'drop table if exists {{ relation }}',
  'drop_view(relation)': 'drop view if exists {{ relation }}',
  'drop_materialized_view(relation)': 'drop materialized view if exists {{ relation }}',
  'drop_relation(relation)': '{% do adapter.drop_relation(relation) %}',
  'drop_relation_if_exists(relation)': '{% if relation %}{% do adapter.drop_relation(relation) %}{% endif %}',
  'truncate_relation(relation)': '{% do adapter.truncate_relation(relation) %}',

  'create_schema(relation)': '{% do adapter.create_schema(relation) %}',
  'drop_schema(relation)': '{% do adapter.drop_schema(relation) %}',
  'drop_schema_named(schema_name)': '{% do adapter.drop_schema(api.Relation.create(schema=schema_name)) %}',
  'information_schema_name(database)': 'information_schema',
  'list_schemas(database)': "{{ return(run_query('select nspname from pg_namespace')) }}",
  'check_schema_exists(information_schema, schema)': `
    {%- set name = dbt.string_literal(dbt.escape_single_quotes(schema)) -%}
    {{ return(run_query('select count(*) from pg_namespace where nspname = ' ~ name)) }}`,
  'list_relations_without_caching(schema_relation)': `
    {%- set query -%}
      select current_database()::text as database, relname::text as name, nspname::text as schema,
        case relkind when 'v' then 'view' when 'm' then 'materialized_view' else 'table' end as type
      from pg_class join pg_namespace on pg_namespace.oid = relnamespace
      where lower(nspname) = lower('{{ dbt.escape_single_quotes(schema_relation.schema) }}') and relkind in ('r', 'p', 'v', 'm')
    {%- endset -%}
    {{ return(run_query(query)) }}`,

  'get_columns_in_relation(relation)': '{{ return(adapter.get_columns_in_relation(relation)) }}',
  'get_column_schema_from_query(select_sql, select_sql_header=none)': `
    {{ return(adapter.get_column_schema_from_query(dbt.get_empty_subquery_sql(select_sql, select_sql_header))) }}`,
  'get_columns_in_query(select_sql)': `
    {%- set found = run_query('select * from (' ~ select_sql ~ '\\n) as described limit 0') -%}
    {{ return(found.column_names | list if execute else []) }}`,
  'get_empty_subquery_sql(select_sql, select_sql_header=none)': `
    {{ select_sql_header or '' }} select * from ({{ select_sql }}
    ) as described limit 0`,
  'get_empty_schema_sql(columns)': `
    select {% for column in columns.values() -%}
      cast(null as {{ column.data_type or exceptions.raise_compiler_error(column.name ~ ' needs a data_type.') }})
      as {{ adapter.quote(column.name) if column.quote else column.name }}{{ ', ' if not loop.last }}
    {%- endfor -%}`,
  'get_limit_subquery_sql(sql, limit)': `{{ sql }}{{ '\\nlimit ' ~ limit if limit is not none }}`,
  'validate_sql(sql)': `
    {%- call statement('validate_sql') %}explain {{ sql }}{% endcall -%}
    {{ return(load_result('validate_sql')) }}`,
  'get_quoted_csv(column_names)': `
    {%- for name in column_names %}{{ adapter.quote(name) }}{{ ', ' if not loop.last }}{% endfor -%}`,
  'get_list_of_column_names(columns)': "{{ return(columns | map(attribute='name') | list) }}",
  'sql_convert_columns_in_relation(table)': `
    {%- set made = [] -%}
    {%- for values in table %}{% do made.append(api.Column(*values)) %}{% endfor -%}
    {{ return(made) }}`,
  'diff_columns(source_columns, target_columns)': `
    {{ return(source_columns | rejectattr('name', 'in', dbt.get_list_of_column_names(target_columns)) | list) }}`,
  'alter_column_type(relation, column_name, new_column_type)': `
    {%- do run_query('alter table ' ~ relation.render() ~ ' alter ' ~ adapter.quote(column_name) ~ ' type ' ~ new_column_type) -%}`,
  'alter_relation_add_remove_columns(relation, add_columns=none, remove_columns=none)': `
    {%- set changes = [] -%}
    {%- for column in add_columns or [] %}{% do changes.append('add ' ~ column.quoted ~ ' ' ~ column.data_type) %}{% endfor -%}
    {%- for column in remove_columns or [] %}{% do changes.append('drop ' ~ column.quoted) %}{% endfor -%}
    {%- do run_query('alter table ' ~ relation.render() ~ ' ' ~ changes | join(', ')) -%}`,

  'get_create_index_sql(relation, index_dict)': `
    create {{ 'unique ' if index_dict.unique }}index on {{ relation }}
    {{- ' using ' ~ index_dict.type if index_dict.type }} ({{ index_dict.columns | join(', ') }})`,
  'create_indexes(relation)': `
    {%- for index in config.get('indexes') or [] %}{% do run_query(dbt.get_create_index_sql(relation, index)) %}{% endfor -%}`,
  'get_drop_index_sql(relation, index_name)':
    'drop index if exists {{ adapter.quote(relation.schema) }}.{{ adapter.quote(index_name) }}',

  'alter_relation_comment(relation, relation_comment)': `
    comment on {{ relation.sql_type() }} {{ relation }} is '{{ dbt.escape_single_quotes(relation_comment) }}';`,
  'alter_column_comment(relation, column_dict)': `
    {%- for column in adapter.get_columns_in_relation(relation) if column.name in column_dict %}
      comment on column {{ relation }}.{{ column.quoted }} is '{{ dbt.escape_single_quotes(column_dict[column.name].description) }}';
    {%- endfor -%}`,

  'get_grant_sql(relation, privilege, grantees)':
    "grant {{ privilege }} on {{ relation }} to {{ grantees | join(', ') }}",
  'get_revoke_sql(relation, privilege, grantees)':
    "revoke {{ privilege }} on {{ relation }} from {{ grantees | join(', ') }}",
  'get_show_grant_sql(relation)': `
    select grantee::text, privilege_type::text from information_schema.role_table_grants
    where (table_schema, table_name, grantor) = (
      '{{ dbt.escape_single_quotes(relation.schema) }}', '{{ dbt.escape_single_quotes(relation.identifier) }}', current_role
    ) and grantee <> grantor`,
  'apply_grants(relation, grant_config, should_revoke=true)': `
    {%- if grant_config and execute -%}
      {%- set changes = [] -%}
      {%- for grantee, privilege in run_query(dbt.get_show_grant_sql(relation)) if should_revoke -%}
        {%- do changes.append(dbt.get_revoke_sql(relation, privilege, [grantee if grantee == 'PUBLIC' else adapter.quote(grantee)])) -%}
      {%- endfor -%}
      {%- for privilege, grantees in grant_config.items() if grantees -%}
        {%- do changes.append(dbt.get_grant_sql(relation, privilege, grantees)) -%}
      {%- endfor -%}
      {%- if changes %}{% do run_query(changes | join(';')) %}{% endif -%}
    {%- endif -%}`,

  'get_insert_into_sql(target_relation, temp_relation, dest_columns)': `
    {%- set names = dbt.get_quoted_csv(dbt.get_list_of_column_names(dest_columns)) -%}
    insert into {{ target_relation }} ({{ names }}) select {{ names }} from {{ temp_relation }}`,
  'get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none)': `
    {%- if unique_key -%}
      {%- set key = unique_key if unique_key is string else unique_key | join(', ') -%}
      delete from {{ target }} as dbt_internal_dest
      where {{ (['(' ~ key ~ ') in (select ' ~ key ~ ' from ' ~ source ~ ')'] + (incremental_predicates or [])) | join(' and ') }};
    {% endif -%}
    {{ dbt.get_insert_into_sql(target, source, dest_columns) }}`,
};
