/** The users' own types, which a table's columns need. */
import {
  describeRelation,
  ident,
  isSameRelation,
  join,
  json,
  nothing,
  qualified,
  raw,
  type Sql,
  sql,
} from '../../database/sql.js';
import { isUsersType } from '../../history/conversions.js';
import type { Collation, UserType } from '../../ledger/archive-records.js';
import type { Batch } from '../../ledger/batches.js';
import { attempt, run, type Step, warn, when } from '../../ledger/steps.js';
import { collationExists, makeCollationSteps } from './collations.js';

type Domain = Extract<UserType, { kind: 'domain' }>;

/** The comment on a domain that a restore has made, until it has its constraints. */
const UNFINISHED = 'annals restore has not added the constraints of this domain yet.';

/** It needs a function or a sequence that the database lacks, or stored values cannot be checked or do not pass. */
const CANNOT_ALTER_DOMAIN = ['42', '3F000', '0A000', '23'];

interface TableTypes {
  readonly types: UserType[];
  readonly last: Batch;
}

/** `lastToUse` are those of its types that no later table has. */
export type WithSharedTypes<Table> = Table & { readonly lastToUse: readonly UserType[] };

/** Each type once, from those of a table's entries, oldest first. */
export function latestTypes(types: readonly UserType[]): UserType[] {
  const latest = new Map<string, UserType>();
  for (const type of types) {
    const name = qualified(type).text;
    const earlier = latest.get(name);
    latest.delete(name);
    // A label that was renamed since is still in the older files.
    const isEnum = type.kind === 'enum' && earlier?.kind === 'enum';
    latest.set(name, isEnum ? { ...type, labels: [...new Set([...type.labels, ...earlier.labels])] } : type);
  }
  return [...latest.values()];
}

/** Gives each table the latest form of its enums and domains, which another table may have archived after it. */
export function withSharedTypes<Table extends TableTypes>(tables: readonly Table[]): WithSharedTypes<Table>[] {
  const oldestFirst = tables.toSorted((a, b) => Date.parse(a.last.committedAt) - Date.parse(b.last.committedAt));
  const latest = latestTypes(oldestFirst.flatMap(({ types }) => types));
  const isSame = (one: UserType) => (other: UserType) => one.kind === other.kind && isSameRelation(one, other);
  return tables.map((table, index) => {
    const types = table.types.map((own) => (['enum', 'domain'].includes(own.kind) && latest.find(isSame(own))) || own);
    const later = tables.slice(index + 1).flatMap((other) => other.types);
    return { ...table, types, lastToUse: types.filter((own) => !later.some(isSame(own))) };
  });
}

/** A column that went from a user's type to text is text all along: an enum may no longer have the earlier labels. */
export function withLaterTextTypes(batch: Batch, retypings: readonly Batch[]): Batch {
  const later = retypings
    .filter(({ number }) => number > batch.number)
    .flatMap(({ operations }) => operations.filter((one) => one.op === 'retype'));
  const columns = batch.columns.map((column) => {
    const next = later.find((retype) => retype.column === column.id)?.to ?? '';
    return isUsersType(column.type) && ['text', 'text[]'].includes(next) ? { ...column, type: next } : column;
  });
  return { ...batch, columns };
}

/** Makes the types that the database lacks. They are safe to repeat. */
export function typeSteps(types: readonly UserType[]): Step[] {
  return types.flatMap((type) => {
    const name = describeRelation(type);
    const parts = type.kind === 'composite' ? type.attributes : 'base' in type ? [type] : [];
    const collations = parts.flatMap(({ collation }) => collation ?? []);
    const hasCollations = join([sql`true`, ...collations.map(collationExists)], ' and ');
    const isBare = type.kind === 'domain' && !type.checks;
    const comment = type.kind === 'domain' ? sql`; comment on domain ${qualified(type)} is ${UNFINISHED}` : nothing;
    return when(sql`annals.type_oid(${qualified(type).text}) is null`, [
      warn(
        'type_restored',
        `The ${type.kind} type ${name} was missing, and was made again` +
          (isBare ? ', without its constraints, which release 0.1.0 did not archive.' : '.'),
      ),
      run(sql`select annals.make_schemas(${json([type.schema])})`),
      ...collations.flatMap((collation) => makeCollationSteps(collation, `The type ${name}`)),
      ...when(hasCollations, [run(sql`${definitionOf(type, collateClause)}${comment}`)]),
      run(sql`${definitionOf(type, () => nothing)}${comment}`),
    ]);
  });
}

/** For the domains that `typeSteps` made. They come after the rows, since a row that was replaced long ago may not pass. */
export function constraintSteps(types: readonly UserType[]): Step[] {
  return types.flatMap((type) => (type.kind === 'domain' ? domainConstraintSteps(type) : []));
}

function domainConstraintSteps(domain: Domain): Step[] {
  const id = sql`annals.type_oid(${qualified(domain).text})`;
  /** Tries each change until the domain has what `isThere` asks for. */
  const add = (isThere: Sql, ...changes: [Sql, ...Sql[]]): Step[] => {
    const alter = (change: Sql): Sql => sql`alter domain ${qualified(domain)} ${change}`;
    return when(sql`not exists (${isThere})`, [
      ...changes.map((change) => attempt(alter(change), CANNOT_ALTER_DOMAIN)),
      warn(
        'constraint_missing',
        `A domain is without one of its rules, which PostgreSQL refused here. To see why, run: ${alter(changes[0]).text}`,
      ),
    ]);
  };
  const inCatalogue = sql`select from pg_type where oid = ${id}`;
  return when(sql`obj_description(${id}, 'pg_type') = ${UNFINISHED}`, [
    ...(domain.default
      ? add(sql`${inCatalogue} and typdefault is not null`, sql`set default ${raw(domain.default)}`)
      : []),
    ...(domain.notNull ? add(sql`${inCatalogue} and typnotnull`, sql`set not null`) : []),
    ...(domain.checks ?? []).flatMap(({ name, definition }) => {
      const check = sql`add constraint ${ident(name)} ${raw(definition)}`;
      // PostgreSQL cannot check the values that are stored within arrays or composite types.
      return add(
        sql`select from pg_constraint where contypid = ${id} and conname = ${name}`,
        check,
        sql`${check} not valid`,
      );
    }),
    run(sql`comment on domain ${qualified(domain)} is null`),
  ]);
}

function collateClause({ kind }: UserType, collation: Collation | undefined): Sql {
  if (!collation) return nothing;
  return kind === 'range' ? sql`, collation = ${qualified(collation)}` : sql` collate ${qualified(collation)}`;
}

function definitionOf(type: UserType, collate: typeof collateClause): Sql {
  const name = qualified(type);
  switch (type.kind) {
    case 'enum':
      return sql`create type ${name} as enum (${join(type.labels.map((label) => sql`${label}`))})`;
    case 'domain':
      return sql`create domain ${name} as ${raw(type.base)}${collate(type, type.collation)}`;
    case 'range':
      return sql`create type ${name} as range (subtype = ${raw(type.base)}${collate(type, type.collation)})`;
    case 'composite':
      return sql`create type ${name} as (${join(type.attributes.map((part) => sql`${ident(part.name)} ${raw(part.type)}${collate(type, part.collation)}`))})`;
    case 'extension':
      return sql`create extension ${ident(type.extension)} schema ${ident(type.schema)} cascade`;
  }
}
