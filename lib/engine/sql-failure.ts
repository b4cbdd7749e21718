import { SqlError } from '../database/database.js';
import { formatLocation } from '../errors.js';
import type { Failure } from '../ledger/describe.js';
import { isTest } from '../project/is-test.js';
import type { Manifest } from '../project/manifest.js';
import { secretsOf } from '../project/secrets/secrets.js';
import type { NodeContext } from './context.js';
import type { UserStatement } from './user-sql.js';

type FailureContext = Pick<NodeContext, 'project' | 'database' | 'settings'> & { readonly dryRun?: boolean };
type SqlFailure = Pick<Failure, 'sqlState' | 'message' | 'detail' | 'hint'>;

const SYNTAX_ERROR = '42601';
const UNDEFINED_COLUMN = '42703';
const UNDEFINED_TABLE = '42P01';
const EXPLAIN = 'explain ';

/** PostgreSQL's error in a user's statement, with its file and line and a hint for the usual mistakes. */
export async function explainFailure(
  context: FailureContext,
  statement: UserStatement,
  given: SqlFailure,
): Promise<string> {
  const secrets = secretsOf(context.project);
  const failure = { ...given, message: secrets.hide(given.message) };
  const offset = (await askPosition(context, statement, failure)) ?? findNameIn(statement.sql, failure.message);
  const { file, line } = statement.locate(offset ?? 0);
  const place = formatLocation(offset === undefined || line === undefined ? { file } : { file, line });
  const hint =
    hintForSecondAlias(statement.sql.slice(0, offset ?? 0), failure) ??
    hintForMistake(context.project.manifest, statement.sql.slice(offset ?? 0), failure) ??
    failure.hint;
  return secrets.hide([`${place}: ${failure.message}`, failure.detail, hint].filter(Boolean).join('\n'));
}

export function sqlFailureOf({ message, fields }: SqlError): SqlFailure {
  return { message, sqlState: fields.sqlState ?? '', detail: fields.detail ?? null, hint: fields.hint ?? null };
}

/** A function cannot learn the position of an error that it caught, so the statement is parsed once more. */
async function askPosition(
  context: FailureContext,
  { sql }: UserStatement,
  failure: SqlFailure,
): Promise<number | undefined> {
  if (context.dryRun) return undefined;
  try {
    await context.database.execute([EXPLAIN + sql], { settings: context.settings, readOnly: true });
    return undefined;
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    const { position, sqlState } = error.fields;
    const message = secretsOf(context.project).hide(error.message);
    if (position === undefined || sqlState !== failure.sqlState || message !== failure.message) return undefined;
    // PostgreSQL counts characters, and JavaScript UTF-16 units.
    return [...sql].slice(0, Math.max(0, position - 1 - EXPLAIN.length)).join('').length;
  }
}

/** Where the name that a message is about first stands. */
function findNameIn(sql: string, message: string): number | undefined {
  const quoted = /"([^"]+)"/.exec(message)?.[1] ?? /^(?:column|function) ([^\s(]+)/.exec(message)?.[1];
  const name = quoted?.split('.').at(-1)?.toLowerCase();
  if (!name) return undefined;
  const text = sql.toLowerCase();
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1)) {
    if (/\w/.test(text.charAt(at - 1)) || /\w/.test(text.charAt(at + name.length))) continue;
    return text.charAt(at - 1) === '"' ? at - 1 : at;
  }
  return undefined;
}

function hintForSecondAlias(sqlBeforeError: string, { sqlState }: SqlFailure): string | undefined {
  if (sqlState !== SYNTAX_ERROR || !/_dbt_(limit|et_filter)_subq_\S+\s*$/.test(sqlBeforeError.slice(-200)))
    return undefined;
  return (
    'As in dbt, ref and source give a subquery that has an alias already, under --empty and in a microbatch. ' +
    "Read it in a with clause, or write (select * from {{ ref('name') }}) as alias."
  );
}

function hintForMistake(
  manifest: Manifest,
  sqlFromError: string,
  { sqlState, message }: SqlFailure,
): string | undefined {
  const quoted = /"([^"]+)"/.exec(message)?.[1] ?? '';
  if (/[‘’“”]/.test(message + sqlFromError.split('\n', 1)[0]) && sqlState.startsWith('42')) {
    return 'This line has curly quotes, as word processors make them. SQL needs straight ones: \' for text, " for names.';
  }
  if (message.includes('\u00a0') && sqlState.startsWith('42')) {
    return 'This line has a no-break space, as text that was copied from a web page does. Retype its spaces.';
  }
  if (sqlState === UNDEFINED_COLUMN && sqlFromError.startsWith(`"${quoted}"`)) {
    return `Double quotes name a column, letter case included. For text, use single quotes: '${quoted}'.`;
  }
  if (sqlState === UNDEFINED_TABLE) return hintForMissingTable(manifest, quoted);
  return undefined;
}

function hintForMissingTable(manifest: Manifest, written: string): string | undefined {
  const nodes = Object.values(manifest.nodes).filter((node) => !isTest(node) && node.kind !== 'transfer');
  const exact = nodes.find(({ relation }) => written.endsWith(`${relation.schema}.${relation.name}`));
  if (exact?.kind === 'source') {
    return `The source ${exact.sourceName}.${exact.name} is not in this database. Load it, or correct ${exact.path}.`;
  }
  if (exact) return `It has not been built yet. Reach it with {{ ref('${exact.name}') }}, and run: annals build`;
  const named = nodes.find(({ name }) => name === written.split('.').at(-1));
  if (!named) return undefined;
  const call = named.kind === 'source' ? `source('${named.sourceName}', '${named.name}')` : `ref('${named.name}')`;
  return `Did you mean {{ ${call} }}? It finds the table's schema and builds it first.`;
}
