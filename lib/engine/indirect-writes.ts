/**
 * Whether a hook may change a relation's rows: itself, or through functions, procedures, triggers, rules, views,
 * partitions and cascading keys. A name without its schema counts in every schema, so the answer may be a needless yes.
 */
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { json, type Relation, type Sql, sql } from '../database/sql.js';
import { queryJson } from '../ledger/json-queries.js';
import { fullName, nodesNamed, writtenNames } from '../project/hook-writes.js';
import type { NodeContext } from './context.js';

const BUILDS_STATEMENT = /\bexecute\b(?!\s+(on|function|procedure)\b)/i;
const WRITES_COMPUTED_NAME =
  /\b(insert\s+into|update|delete\s+from|merge\s+into|truncate(\s+table)?)\s+(only\s+)?[\w."]*(%|'\s*(\|\||,))/i;

const texts = z.array(z.string());

/** The names of relations, or `any` where a function builds a statement that writes. */
type Written = ReadonlySet<string> | 'any';

/** By run and by question, since many nodes share one hook. */
const answers = new WeakMap<object, Map<string, Promise<unknown>>>();

/** `text` is SQL or a template of the node `from`. */
export async function mayWrite(context: NodeContext, from: string, text: string, input: Relation): Promise<boolean> {
  const { database, project } = context;
  const spelt = writtenNames(text);
  const named = nodesNamed(project.manifest, from, spelt).map(({ relation }) => fullName(relation));
  const written = await once(context, [text, named], () => followWrites(database, text, [...spelt, ...named]));
  if (written === 'any' || written.size === 0) return written === 'any';
  const read = await once(context, [input.schema, input.name], () => queryJson(database, namesReadBy(input), texts));
  return read.some((name) => written.has(name));
}

function once<T>({ run }: NodeContext, question: unknown, ask: () => Promise<T>): Promise<T> {
  const known = answers.get(run) ?? new Map<string, Promise<unknown>>();
  answers.set(run, known);
  const key = JSON.stringify(question);
  if (!known.has(key)) known.set(key, ask());
  return known.get(key) as Promise<T>;
}

async function followWrites(database: Database, text: string, names: readonly string[]): Promise<Written> {
  const written = new Set(names);
  const bodies = new Set([text]);
  let known = 0;
  while (known < written.size + bodies.size) {
    known = written.size + bodies.size;
    const code = [...bodies].join('\n');
    if ([...bodies].some((body) => BUILDS_STATEMENT.test(body) && WRITES_COMPUTED_NAME.test(body))) return 'any';
    const called = [...new Set(code.toLowerCase().match(/\w+(?="?\s*\()/g))];
    if (called.length + written.size === 0) break;
    const next = await queryJson(database, nextStep(called, [...written]), z.object({ bodies: texts, names: texts }));
    for (const body of next.bodies) bodies.add(body);
    for (const name of [...next.names, ...next.bodies.flatMap(writtenNames)]) written.add(name);
  }
  return written;
}

/** Of a row of `pg_class`, as `fullName` gives it. */
const FULL_NAME = sql`lower((select nspname from pg_namespace where oid = relnamespace) || '.' || relname)`;

/** Pairs of a relation and one that holds its rows, or that its rules name. */
const PARTS = sql`
  select inhparent, inhrelid from pg_inherits
  union all
  select ev_class, refobjid from pg_rewrite
  join pg_depend on (classid, objid, refclassid) = ('pg_rewrite'::regclass, pg_rewrite.oid, 'pg_class'::regclass)`;

/** The bodies of the called functions and of the written relations' triggers, and what else those writes change. */
function nextStep(called: readonly string[], written: readonly string[]): Sql {
  return sql`
    with written as (select oid from pg_class where jsonb_exists_any(${json(written)}, array[lower(relname), ${FULL_NAME}]))
    select jsonb_build_object(
      'bodies', array(
        select coalesce(pg_get_function_sqlbody(oid), prosrc) from pg_proc
        where pronamespace::regnamespace::text not in ('pg_catalog', 'annals')
          and (jsonb_exists(${json(called)}, lower(proname)) or oid in (select tgfoid from pg_trigger where tgrelid in (table written)))
      ),
      'names', array(
        select ${FULL_NAME} from pg_class where oid in (
          select part from (${PARTS}) as parts (whole, part) where whole in (table written)
          union all
          select conrelid from pg_constraint
          where confrelid in (table written) and (confdeltype not in ('a', 'r') or confupdtype not in ('a', 'r'))
        )
      )
    )`;
}

function namesReadBy({ schema, name }: Relation): Sql {
  return sql`
    with recursive reached (oid) as (
      select annals.relation_oid(${schema}, ${name})::oid
      union
      select part from (${PARTS}) as parts (whole, part) join reached on reached.oid = whole
    )
    select to_jsonb(array(select unnest(array[lower(relname), ${FULL_NAME}]) from pg_class where oid in (table reached)))`;
}
