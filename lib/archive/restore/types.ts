import { describeRelation, ident, join, json, qualified, raw, type Sql, sql } from '../../database/sql.js';
import type { UserType } from '../../ledger/archive-records.js';
import { run, type Step, warn, when } from '../../ledger/steps.js';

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

/** Makes the types that the database lacks. */
export function typeSteps(types: readonly UserType[]): Step[] {
  return types.flatMap((type) =>
    when(sql`annals.type_oid(${qualified(type).text}) is null`, [
      warn(
        'type_restored',
        `The ${type.kind} type ${describeRelation(type)} was missing, and was made again` +
          (type.kind === 'domain' ? ', without its constraints.' : '.'),
      ),
      run(sql`select annals.make_schemas(${json([type.schema])})`),
      run(definitionOf(type)),
    ]),
  );
}

function definitionOf(type: UserType): Sql {
  const name = qualified(type);
  switch (type.kind) {
    case 'enum':
      return sql`create type ${name} as enum (${join(type.labels.map((label) => sql`${label}`))})`;
    case 'domain':
      return sql`create domain ${name} as ${raw(type.base)}`;
    case 'range':
      return sql`create type ${name} as range (subtype = ${raw(type.base)})`;
    case 'composite':
      return sql`create type ${name} as (${join(type.attributes.map((part) => sql`${ident(part.name)} ${raw(part.type)}`))})`;
    case 'extension':
      return sql`create extension ${ident(type.extension)} schema ${ident(type.schema)} cascade`;
  }
}
