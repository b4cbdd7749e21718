import { foldIdentifier } from '../../database/fold-identifier.js';
import { quoteIdent, type Relation } from '../../database/sql.js';
import { Dict, HostObject, type Kwargs, str, TemplateFault, truthy, type Value } from '../../jinja/index.js';
import { own } from '../data.js';
import type { ShownNode } from '../manifest.js';
import { type Argument, define, expected, isNone, type Members, Module } from '../python/objects.js';

const CTE_PREFIX = '__dbt__cte__';

const KINDS: readonly (string | null)[] = ['table', 'view', 'materialized_view'];

const PARTS = ['database', 'schema', 'identifier'] as const;
type Part = (typeof PARTS)[number];
type Policy = Readonly<Partial<Record<Part, boolean>>>;

interface RelationFields extends Readonly<Record<Part, string | null>> {
  readonly type: string | null;
  /** A part is shown and quoted unless these say otherwise. */
  readonly include?: Policy;
  readonly quote?: Policy;
  /** With one of these it prints as a subquery, and only `render()` gives its name. */
  readonly isEmptied?: boolean | undefined;
  readonly eventTimeFilter?: string | undefined;
}

export class RelationValue extends HostObject {
  readonly typeName = 'PostgresRelation';

  constructor(readonly fields: RelationFields) {
    super();
  }

  static of(database: string, { schema, name }: Relation, type: string | null = null): RelationValue {
    return new RelationValue({ database, schema, identifier: name, type });
  }

  /** Where quoting is off, a part is as it was written, unless the node has been moved since. */
  static ofNode(
    database: string,
    { relation, unquoted = {} }: Pick<ShownNode, 'relation' | 'unquoted'>,
  ): RelationValue {
    const [schema, identifier] = (['schema', 'name'] as const).map((part) => {
      const written = unquoted[part];
      return written !== undefined && foldIdentifier(written) === relation[part] ? written : undefined;
    });
    return new RelationValue({
      database,
      schema: schema ?? relation.schema,
      identifier: identifier ?? relation.name,
      type: null,
      quote: {
        database: !(unquoted.database && /^[a-z_][a-z\d_]*$/.test(database)),
        schema: schema === undefined,
        identifier: identifier === undefined,
      },
    });
  }

  static cte(name: string): RelationValue {
    const identifier = CTE_PREFIX + name;
    const quote = { identifier: !/^\w+$/.test(name) };
    return new RelationValue({ database: null, schema: null, identifier, type: 'cte', quote });
  }

  /** Where it is in the database. */
  get relation(): Relation {
    const stored = (part: Part): string => {
      const name = this.fields[part] ?? '';
      return this.fields.quote?.[part] === false ? foldIdentifier(name) : name;
    };
    return { schema: stored('schema'), name: stored('identifier') };
  }

  with(changes: Partial<RelationFields>): RelationValue {
    return new RelationValue({ ...this.fields, ...changes });
  }

  override str(): string {
    const { identifier, isEmptied, eventTimeFilter } = this.fields;
    const subquery = (rows: string, condition: string, purpose: string): string => {
      const alias = `_dbt_${purpose}_subq_${identifier}`;
      return `(select * from ${rows} where ${condition}) ${/^\w+$/.test(alias) ? alias : quoteIdent(alias)}`;
    };
    const rows = isEmptied ? subquery(this.render(), 'false limit 0', 'limit') : this.render();
    return eventTimeFilter === undefined ? rows : subquery(rows, eventTimeFilter, 'et_filter');
  }

  /** Its name, as SQL. */
  render(): string {
    const { fields } = this;
    return PARTS.flatMap((part) => {
      const name = fields[part];
      if (name === null || fields.include?.[part] === false) return [];
      return fields.quote?.[part] === false ? name : quoteIdent(name);
    }).join('.');
  }

  override repr(): string {
    return `<${this.typeName} ${this.render()}>`;
  }

  override equals(other: Value): boolean {
    return other instanceof RelationValue && other.render() === this.render();
  }

  override hashAs(): Value {
    return this.repr();
  }

  override toDict(): Dict {
    const path = new Dict(PARTS.map((part) => [part, this.fields[part]]));
    return new Dict([
      ['metadata', new Dict([['type', this.typeName]])],
      ['path', path],
      ['type', this.fields.type],
    ]);
  }

  override attribute(name: string): Value | undefined {
    const { fields } = this;
    const members: Members = {
      database: fields.database,
      schema: fields.schema,
      identifier: fields.identifier,
      name: fields.identifier,
      table: fields.identifier,
      is_table: fields.type === 'table',
      is_view: fields.type === 'view',
      is_cte: fields.type === 'cte',
      is_materialized_view: fields.type === 'materialized_view',
      can_be_renamed: KINDS.includes(fields.type),
      can_be_replaced: fields.type === 'view' || fields.type === 'table',
      relation_max_name_length: () => 63n,
      sql_type: () => this.sqlType(),
      render: () => this.render(),
      get: ([key = null, fallback = null]) => this.attribute(str(key)) ?? fallback,
      quoted: ([identifier = '']) => quoteIdent(str(identifier)),
      create: relationClass.attribute('create') ?? null,
      include_policy: policyValue(fields.include),
      quote_policy: policyValue(fields.quote),
      include: this.policyMethod('include'),
      quote: this.policyMethod('quote'),
      incorporate: (_, kwargs) => this.with({ ...named(entriesOf(kwargs.get('path'))), ...named(kwargs) }),
      replace_path: (_, kwargs) => this.with(named(kwargs)),
      without_identifier: () => this.with({ identifier: null }),
      information_schema: ([view]) => (isNone(view) ? 'information_schema' : `information_schema.${str(view)}`),
      matches: define(
        'matches',
        PARTS.map((part) => `${part}?`),
        (args) => PARTS.every((part, index) => isNone(args[index]) || args[index] === fields[part]),
      ),
    };
    return Object.hasOwn(members, name) ? own(members, name) : this.toDict().get(name);
  }

  private sqlType(): string {
    const { type } = this.fields;
    if (type !== null && KINDS.includes(type)) return type.replace('_', ' ');
    throw new TemplateFault(`${this.render()} has no type. Use load_relation(), or incorporate(type='table').`);
  }

  private policyMethod(policy: 'include' | 'quote'): Value {
    return define(
      policy,
      PARTS.map((part) => `${part}?`),
      (args) => this.with({ [policy]: { ...this.fields[policy], ...policyOf(args) } }),
    );
  }
}

function policyValue(policy: Policy | undefined): Value {
  return new Dict(PARTS.map((part) => [part, policy?.[part] ?? true]));
}

function policyOf(args: readonly Argument[]): Policy {
  return Object.fromEntries(
    PARTS.flatMap((part, index) => (isNone(args[index]) ? [] : [[part, truthy(args[index] ?? null)]])),
  );
}

function entriesOf(value: Argument): Kwargs {
  return new Map(value instanceof Dict ? [...value].map(([key, item]) => [str(key), item]) : []);
}

function named(kwargs: Kwargs): Partial<RelationFields> {
  return Object.fromEntries(
    [...PARTS, 'type'].filter((key) => kwargs.has(key)).map((key) => [key, textOrNull(kwargs.get(key))]),
  );
}

function textOrNull(value: Argument): string | null {
  return isNone(value) ? null : str(value);
}

export function asRelation(value: Argument): RelationValue {
  if (value instanceof RelationValue) return value;
  throw expected('a relation, such as ref(), source() or this', value);
}

export const relationClass: Module = new Module('Relation', {
  create: define(
    'create',
    ['database?', 'schema?', 'identifier?', 'type?', 'quote_policy?'],
    ([database, schema, identifier, type, quoting]) =>
      new RelationValue({
        database: textOrNull(database),
        schema: textOrNull(schema),
        identifier: textOrNull(identifier),
        type: textOrNull(type),
        quote: policyOf(PARTS.map((part) => entriesOf(quoting).get(part))),
      }),
  ),
  add_ephemeral_prefix: ([name = '']) => CTE_PREFIX + str(name),
  Table: 'table',
  View: 'view',
  MaterializedView: 'materialized_view',
  CTE: 'cte',
});
