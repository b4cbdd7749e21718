import { qualified, quoteIdent, type Relation, sql } from '../../database/sql.js';
import {
  Dict,
  type HostFunction,
  iterate,
  str,
  TemplateFault,
  Tuple,
  Undefined,
  type Value,
} from '../../jinja/index.js';
import { type Argument, asText, define, isNone, type Members, Module } from '../python/objects.js';
import type { RenderHost } from '../rendering.js';
import { columnClass, columnValue } from './column.js';
import { asRelation, RelationValue, relationClass } from './relation.js';
import { queryResult } from './result-table.js';

const UNSUPPORTED = ['expand_target_column_types', 'add_query'];

/** `adapter` and the functions that query. At the parse there is no host, and they find nothing. */
export function databaseMembers(host: RenderHost | undefined, dispatch: HostFunction): Members {
  const results = new Map<string, Value>();
  const query = async (statement: Argument): Promise<ReturnType<typeof queryResult> | undefined> => {
    if (!host) return undefined;
    const text = str(statement ?? '');
    if (text.trim() === '') throw new TemplateFault('The query is empty.');
    return queryResult(await host.runQuery(text), (line) => host.log(line, 'info'));
  };
  const tableOf = async (statement: Argument): Promise<Value> =>
    (await query(statement))?.get('table') ?? new Undefined('Queries have no result while execute is false', true);
  const run = async (statement: string): Promise<Value> => {
    await host?.runQuery(statement);
    return null;
  };
  /** A relation without a schema is one of the node's temporary ones, as from `make_temp_relation`. */
  const temporaryKind = async (name: string): Promise<string | undefined> => {
    const found = await host?.runQuery(
      sql`
        select case relkind when 'v' then 'view' else 'table' end
        from pg_class where (relnamespace, relname) = (pg_my_temp_schema(), ${name})`.text,
    );
    return found?.rows[0]?.[0] ?? undefined;
  };
  const find = async (value: RelationValue): Promise<RelationValue | null> => {
    const { schema, name } = value.relation;
    if (!schema) return temporaryKind(name).then((type) => (type ? value.with({ type }) : null));
    const kind = await host?.kindOf(value.relation);
    return host && kind ? RelationValue.of(host.database, value.relation, kind) : null;
  };
  const findByName = (schema: Argument, name: Argument): Promise<RelationValue | null> | null =>
    isNone(schema) || isNone(name) ? null : find(RelationValue.of('', { schema: str(schema), name: str(name) }));
  const columnsOf = async (value: Argument): ReturnType<RenderHost['columnsOf']> => {
    if (!host) return [];
    const { relation } = asRelation(value);
    if (relation.schema) return host.columnsOf(relation);
    if (!(await temporaryKind(relation.name))) return [];
    return (await host.runQuery(`select * from ${nameOf(relation)} limit 0`)).columns;
  };
  const change = (name: string, statement: (relation: RelationValue, kind: string) => string): HostFunction =>
    define(name, ['relation'], async ([value]) => {
      const found = host && (await find(asRelation(value)));
      return found ? run(statement(found, found.fields.type?.replace('_', ' ') ?? 'table')) : null;
    });
  const onSchema = (name: string, statement: (schema: string) => string): HostFunction =>
    define(name, ['relation'], ([value]) =>
      host ? run(statement(quoteIdent(asRelation(value).relation.schema))) : null,
    );
  const loadRelation = define('load_relation', ['relation'], ([value]) => (host ? find(asRelation(value)) : null));

  const adapter: Members = {
    dispatch,
    type: () => 'postgres',
    Relation: relationClass,
    Column: columnClass,
    quote: define('quote', ['identifier'], ([name]) => quoteIdent(str(name ?? ''))),
    quote_as_configured: ([name = '']) => quoteIdent(str(name)),
    commit: () => null,
    verify_database: () => '',
    load_relation: loadRelation,
    get_relation: define('get_relation', ['database?', 'schema', 'identifier'], ([, schema, name]) =>
      findByName(schema, name),
    ),
    already_exists: define(
      'already_exists',
      ['schema', 'name'],
      async ([schema, name]) => (await findByName(schema, name)) !== null,
    ),
    get_columns_in_relation: define('get_columns_in_relation', ['relation'], async ([relation]) =>
      (await columnsOf(relation)).map(columnValue),
    ),
    get_missing_columns: define('get_missing_columns', ['from_relation', 'to_relation'], async ([from, to]) => {
      const present = new Set((await columnsOf(to)).map((column) => column.name));
      return (await columnsOf(from)).filter((column) => !present.has(column.name)).map(columnValue);
    }),
    get_column_schema_from_query: define('get_column_schema_from_query', ['sql'], async ([statement]) =>
      ((await host?.runQuery(str(statement ?? '')))?.columns ?? []).map(columnValue),
    ),
    ...catalogMembers(host),
    execute: define('execute', ['sql', 'auto_begin?', 'fetch?', 'limit?'], async ([statement]) => {
      const result = await query(statement);
      return new Tuple([result?.get('response') ?? null, result?.get('table') ?? null]);
    }),
    create_schema: onSchema('create_schema', (schema) => `create schema if not exists ${schema}`),
    // Unlike dbt's, these do not cascade: what depends on the object may be history, or someone else's.
    drop_schema: onSchema('drop_schema', (schema) => `drop schema if exists ${schema}`),
    drop_relation: change('drop_relation', ({ relation }, kind) => `drop ${kind} if exists ${nameOf(relation)}`),
    truncate_relation: change('truncate_relation', ({ relation }) => `truncate table ${nameOf(relation)}`),
    rename_relation: define('rename_relation', ['from_relation', 'to_relation'], ([from, to]) => {
      if (!host) return null;
      const name = quoteIdent(asRelation(to).relation.name);
      return run(`alter table ${nameOf(asRelation(from).relation)} rename to ${name}`);
    }),
    ...Object.fromEntries(UNSUPPORTED.map((name) => [name, unsupported(name)])),
  };

  return {
    adapter: new Module('adapter', adapter),
    api: new Module('api', { Relation: relationClass, Column: columnClass }),
    column: columnClass,
    sql_now: 'now()',
    load_relation: loadRelation,
    load_cached_relation: loadRelation,
    run_query: define('run_query', ['sql'], ([statement]) => tableOf(statement)),
    statement: define(
      'statement',
      ['name?', 'fetch_result?', 'auto_begin?', 'language?', 'caller'],
      async ([name, , , , caller], call) => {
        const result = host && (await query(await call.invoke(caller ?? null)));
        if (result) results.set(str(name ?? ''), result);
        return '';
      },
    ),
    store_result: define(
      'store_result',
      ['name', 'response', 'agate_table?'],
      ([name, response = null, table = null]) => {
        const data = isNone(table) ? [] : [...iterate(table)].map((row) => new Tuple([...iterate(row)]));
        results.set(str(name ?? ''), new Dict(Object.entries({ response, table, data })));
        return '';
      },
    ),
    load_result: define('load_result', ['name'], ([name]) => results.get(str(name ?? '')) ?? null),
  };
}

function nameOf({ schema, name }: Relation): string {
  return qualified({ schema: schema || 'pg_temp', name }).text;
}

function catalogMembers(host: RenderHost | undefined): Members {
  const rowsOf = async (statement: string): Promise<string[][]> =>
    ((await host?.runQuery(statement))?.rows ?? []).map((row) => row.map((cell) => cell ?? ''));
  const schemas = async (): Promise<string[]> =>
    (await rowsOf('select nspname::text from pg_namespace order by 1')).flat();
  const relationsIn = async (schema: string): Promise<Value> => {
    const rows = await rowsOf(
      sql`
        select relname::text, case relkind when 'v' then 'view' when 'm' then 'materialized_view' else 'table' end
        from pg_class
        join pg_namespace on pg_namespace.oid = relnamespace
        where nspname = ${schema} and relkind in ('r', 'p', 'v', 'm')
        order by 1`.text,
    );
    return rows.map(([name = '', kind]) => RelationValue.of(host?.database ?? '', { schema, name }, kind));
  };
  return {
    list_schemas: schemas,
    list_relations_without_caching: define('list_relations_without_caching', ['schema_relation'], ([given]) =>
      relationsIn(asRelation(given).relation.schema),
    ),
    check_schema_exists: define('check_schema_exists', ['database', 'schema'], async ([, schema]) =>
      (await schemas()).includes(asText(schema, 'the schema')),
    ),
    list_relations: define('list_relations', ['database', 'schema'], ([, schema]) =>
      relationsIn(asText(schema, 'the schema')),
    ),
  };
}

function unsupported(name: string): HostFunction {
  return () => {
    throw new TemplateFault(`annals does not support adapter.${name}. Use run_query instead.`, 'unsupported');
  };
}
