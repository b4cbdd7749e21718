/**
 * Every role can read a view's definition. So each string of a view that holds a secret goes into a table beside it,
 * which only the view's owner can read. PostgreSQL reads a view's tables with the rights of that owner.
 */
import { z } from 'zod';
import { wholeTokensOf } from '../database/relation-uses.js';
import { type Statement, tokensOf } from '../database/split-statements.js';
import { dollarQuoted, join, json, qualified, type Relation, raw, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../files/text/hash.js';
import type { Target } from '../ledger/describe.js';
import { attempt, named, note, refuseIf, run, type Step, when } from '../ledger/steps.js';
import { secretNamesIn } from '../project/secrets/markers.js';
import { QUERY } from './user-sql.js';

interface ViewNode {
  readonly name: string;
  readonly path: string;
  readonly relation: Relation;
}

interface SecretString extends Statement {
  /** The SQL says which type it has. */
  readonly isCast: boolean;
}

const memoSchema = z.object({ hasSecretsTable: z.literal(true) });

const TYPED = raw('pg_temp.annals_typed');
const PRIVATE = raw('pg_temp.annals_private');
/** The classes of SQLSTATE of a value that does not fit where it stands. */
const TYPE_FAULTS = ['0A', '22', '42'];
const STAND_IN = "'annals_stand_in'";
const IF_NO_SECRET = 'If that is no secret, list it under env_vars.plain in annals.yml.';

/** The query as the view has it. One without secrets is unchanged. */
export function withoutSecretStrings(view: Relation, query: string): string {
  const texts = distinctTexts(query);
  return replaceStrings(
    query,
    ({ text }) => sql`(select value from ${tableOf(view)} where place = ${texts.indexOf(text)})`.text,
  );
}

/** `makeView` gives the steps that make the view from a query, which is then also that of `QUERY`. */
export function keepSecretsOutOfView(
  node: ViewNode,
  target: Target,
  query: Sql,
  makeView: (query: Sql) => Step[],
): Step[] {
  const [secret] = secretNamesIn(codeOf(query.text));
  if (secret === undefined) return [...makeView(query), ...dropSecretsOfView(node.relation, target)];
  const rewritten = withoutSecretStrings(node.relation, query.text);
  const message =
    `${node.path}: The view ${node.name} would show the secret ${secret} in its definition. In a view, write a secret as a ` +
    `whole string with a cast, as in '…'::int. Or make the model a table. ${IF_NO_SECRET}`;
  if (secretNamesIn(codeOf(rewritten)).length > 0) throw new AnnalsError('secret_env_var', message);
  return [
    ...named('keep the secrets in a table that only their owner reads', tableSteps(node.relation, query.text)),
    ...named('read the secrets from that table', redefineQuery(query.text, rewritten, message)),
    ...makeView(raw(rewritten)),
    ...named("give that table to the view's owner", shareOwner(node.relation)),
    ...named('remember that table', note('memo', sql`select ${json({ hasSecretsTable: true })}`)),
  ];
}

/** For a relation that is no longer a view with secrets, if it ever was. */
export function dropSecretsOfView(view: Relation, { memo }: Target): Step[] {
  if (!memoSchema.safeParse(memo).success) return [];
  return named("drop the earlier view's secrets", run(sql`drop table if exists ${tableOf(view)}`));
}

/** A materialized view has its rows, so a table serves as well. */
export function refuseSecretInMaterializedView({ name, path }: ViewNode, query: Sql): void {
  const [secret] = secretNamesIn(codeOf(query.text));
  if (secret === undefined) return;
  throw new AnnalsError(
    'secret_env_var',
    `The materialized view ${name} would show the secret ${secret} in its definition. Make it a table, or move the secret into a view that it reads. ${IF_NO_SECRET}`,
    { location: { file: path } },
  );
}

function tableOf(view: Relation): Sql {
  return qualified({ schema: view.schema, name: `annals_secrets_${sha256(view.name).slice(0, 16)}` });
}

function tableSteps(view: Relation, query: string): Step[] {
  const table = tableOf(view);
  const rows = distinctTexts(query).map((text, place) => sql`(${place}, ${raw(text)})`);
  const create = sql`
    begin
      create table ${table} (place integer primary key, value text not null);
      comment on table ${table} is ${`The secrets of the view ${view.name}. annals writes them at each build.`};
      alter table ${table} enable row level security;
      -- No such setting exists. Another role gets an error, where no row would silently make a secret NULL.
      create policy owner_only on ${table} using (current_setting('annals.only_the_owner_reads_secrets') is null);
    end`;
  return [
    ...when(sql`to_regclass(${table.text}) is null`, [run(sql`do ${dollarQuoted(create.text)}`)]),
    run(sql`delete from ${table}`),
    run(sql`insert into ${table} values ${join(rows)}`),
  ];
}

/**
 * A string takes the type that its place asks for, and a subquery is text. So the query means the same with either only
 * where that type is text too. A view with a stand-in for each string shows the types in its definition.
 */
function redefineQuery(query: string, rewritten: string, message: string): Step[] {
  const withStandIns = replaceStrings(query, ({ text, isCast }) => (isCast ? text : STAND_IN));
  const oidOf = (view: Sql): Sql => sql`to_regclass(${view.text})`;
  const isSame = sql`
    pg_get_viewdef(${oidOf(TYPED)}) !~ ${`${STAND_IN}::(?!(text|character varying)([^[:alnum:]_.]|$))`}
    and annals.columns_of(${oidOf(PRIVATE)}) = annals.columns_of(${oidOf(QUERY)})`;
  return [
    attempt(sql`create temp view ${TYPED} as\n${raw(withStandIns)}`, TYPE_FAULTS),
    attempt(sql`create temp view ${PRIVATE} as\n${raw(rewritten)}`, TYPE_FAULTS),
    refuseIf('secret_env_var', sql`select ${message} where (${isSame}) is not true`),
    run(sql`drop view ${QUERY}, ${TYPED}`),
    run(sql`alter view ${PRIVATE} rename to annals_query`),
  ];
}

/** A view that another role made keeps its owner when it is replaced. */
function shareOwner(view: Relation): Step {
  const owner = sql`(select relowner::regrole from pg_class where oid = ${qualified(view).text}::regclass)`;
  return run(sql`select annals.execute_all(array[${`alter table ${tableOf(view).text} owner to `} || ${owner}])`);
}

function distinctTexts(query: string): string[] {
  return [...new Set(secretStrings(query).map(({ text }) => text))];
}

function replaceStrings(query: string, replacement: (found: SecretString) => string): string {
  return secretStrings(query).reduceRight(
    (text, found) => text.slice(0, found.offset) + replacement(found) + text.slice(found.offset + found.text.length),
    query,
  );
}

function secretStrings(query: string): SecretString[] {
  const tokens = wholeTokensOf(query);
  return tokens.flatMap((token, at) => {
    if (!/^(e?'|\$)/i.test(token.text) || secretNamesIn(token.text).length === 0) return [];
    const word = (distance: number): string | undefined => tokens[at + distance]?.text.toLowerCase();
    return { ...token, isCast: word(1) === ':' || (word(-2) === 'cast' && word(1) === 'as') };
  });
}

/** PostgreSQL keeps no comments of a view. */
function codeOf(query: string): string {
  return Array.from(tokensOf(query), ({ text }) => text).join('');
}
