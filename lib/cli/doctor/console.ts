import { z } from 'zod';
import { type Database, SqlError } from '../../database/database.js';
import { json, sql } from '../../database/sql.js';
import { AnnalsError } from '../../errors.js';
import { queryJson } from '../../ledger/json-queries.js';
import { hasLedger } from '../../ledger/migrate.js';
import type { Project } from '../../project/manifest.js';
import { isLoginDenied, reasonOf } from '../stack/aws-errors.js';
import { failUnless } from './data-api.js';
import type { Finding } from './finding.js';

const TIMEOUT_MS = 35_000;
const MOST_REDIRECTS = 5;

const rightsSchema = z.object({
  role: z.string(),
  hasTemporary: z.boolean(),
  writable: z.array(z.string()),
  unreadable: z.array(z.string()),
  /** Unreadable because of their `grants`. */
  withheld: z.array(z.string()),
});

/** Follows a stranger from the first page to the issuer, and signs nobody in. */
export async function probeSignIn(consoleUrl: string): Promise<string> {
  const { origin } = new URL(consoleUrl);
  let url = new URL('/', origin);
  for (let redirects = 0; url.origin === origin && redirects < MOST_REDIRECTS; redirects++) {
    const { status, location } = await visit(url);
    failUnless(
      location !== undefined,
      `${url.href} answered HTTP ${status}, and did not lead to a sign-in. The console function's log says more.`,
    );
    url = location;
  }
  const callback = url.searchParams.get('redirect_uri');
  failUnless(callback !== null, `${consoleUrl} leads to ${url.origin}${url.pathname}, which is no sign-in.`);
  const { status, location } = await visit(url);
  const refusal = status >= 400 ? `HTTP ${status}` : location?.searchParams.get('error');
  failUnless(
    !refusal,
    `${url.origin} refuses the sign-in (${refusal}). Check the client's id and scopes, and register ${callback} there.`,
  );
  return `${consoleUrl} shows strangers nothing, and ${url.origin} offers to sign them in.`;
}

async function visit(url: URL): Promise<{ status: number; location: URL | undefined }> {
  const response = await fetch(url, { redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT_MS) }).catch((cause) => {
    throw new AnnalsError('check_failed', `${url.origin} did not answer: ${reasonOf(cause)}.`, { cause });
  });
  await response.body?.cancel();
  const location = response.headers.get('location');
  return { status: response.status, location: location === null ? undefined : new URL(location, url) };
}

/** `database` is opened with the console's secret. */
export async function probeConsoleLogin(database: Database, project: Project): Promise<string | Finding> {
  const rights = await readRights(database, project).catch(explainFailure);
  if (!rights) return 'Its login works. No run has made the ledger yet.';
  const { role, hasTemporary, writable, unreadable, withheld } = rights;
  failUnless(writable.length === 0, `Its login ${role} can change ${writable.join(', ')}. Leave it only select.`);
  failUnless(hasTemporary, `Its login cannot make temporary tables. Grant ${role} temporary on the database.`);
  failUnless(
    unreadable.length === 0,
    `Its login cannot read ${unreadable.join(', ')}. Grant ${role} select on them, and usage on their schemas.`,
  );
  if (withheld.length > 0) {
    return {
      status: 'warn',
      subject: 'console',
      message: `It does not show ${withheld.join(', ')} or explain reports by them, because their grants leave it out.`,
      fix: `If all its viewers may read them, add ${role} to select in their grants.`,
    };
  }
  return `Its login ${role} reads all history, and can change none.`;
}

async function readRights(
  database: Database,
  { manifest }: Project,
): Promise<z.infer<typeof rightsSchema> | undefined> {
  if (!(await hasLedger(database))) return undefined;
  const withGrants = Object.values(manifest.nodes).flatMap((node) =>
    'grants' in node && Object.keys(node.grants ?? {}).length > 0 ? node.relation : [],
  );
  const query = sql`(
    with history as (
      select schema_name, table_name from annals.tables join annals.scopes on scopes.id = scope_id
      where (project, target_schema) = (${manifest.project}, ${manifest.target.schema})
    ),
    rights as (
      select format('%I.%I', nspname, relname) as name, nspname = 'annals' as is_ledger,
        ${json(withGrants)} @> jsonb_build_array(jsonb_build_object('schema', nspname, 'name', relname)) as has_grants,
        has_table_privilege(class.oid, 'insert, update, delete, truncate') as writes,
        has_table_privilege(class.oid, 'select') and has_schema_privilege(relnamespace, 'usage') as reads
      from pg_class as class join pg_namespace on pg_namespace.oid = relnamespace
      where relkind in ('r', 'p') and (nspname = 'annals' or (nspname, relname) in (table history))
    )
    select jsonb_build_object(
      'role', quote_ident(current_user),
      'hasTemporary', has_database_privilege(current_database(), 'temporary'),
      'writable', array(select name from rights where writes order by name),
      'unreadable', array(select name from rights where not reads and not is_ledger and not has_grants order by name),
      'withheld', array(select name from rights where not reads and has_grants order by name)
    )
  )`;
  return queryJson(database, query, rightsSchema);
}

function explainFailure(error: unknown): never {
  if (error instanceof SqlError) {
    throw new AnnalsError('check_failed', `Its login cannot read the ledger: ${error.message}.`, { cause: error });
  }
  if (!isLoginDenied(error)) throw error;
  throw new AnnalsError(
    'access_denied',
    'To try its login, you need secretsmanager:GetSecretValue on ConsoleSecretArn.',
  );
}
