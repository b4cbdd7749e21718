import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { ident, type Sql, sql } from '../database/sql.js';

export const loginsRequest = z.object({
  ClusterArn: z.string(),
  Database: z.string(),
  MasterSecretArn: z.string(),
  RunSecretArn: z.string(),
  LoaderSecretArn: z.string(),
  ReaderSecretArn: z.string(),
  Console: z.object({ SecretArn: z.string(), TrackedSchema: z.string() }).optional(),
});
export type LoginsRequest = z.infer<typeof loginsRequest>;

/** Passwords are ASCII, which SCRAM's normalisation leaves alone. */
export const loginSchema = z.object({ username: z.string().min(1), password: z.string().regex(/^[ -~]+$/) });
export type Login = z.infer<typeof loginSchema>;

interface ConsoleLogin {
  readonly login: Login;
  readonly trackedSchema: string;
}

/** Creates the roles, or brings them up to date, as the database's owner. It takes nothing away. */
export async function provideLogins(
  master: Database,
  logins: { readonly run: Login; readonly loader: Login; readonly reader: Login },
  ofConsole?: ConsoleLogin,
): Promise<void> {
  const [[name] = []] = await master.query(sql`select current_database()::text`);
  const database = ident(name ?? '');
  const run = ident(logins.run.username);
  const loader = ident(logins.loader.username);
  const reader = ident(logins.reader.username);
  const statements = [
    ...Object.values(logins).flatMap(loginStatements),
    // Default privileges can be set only by a member of the role.
    sql`grant ${run}, ${loader} to current_user`,
    sql`grant connect, temporary, create on database ${database} to ${run}, ${loader}`,
    sql`grant connect on database ${database} to ${reader}`,
    sql`grant usage, create on schema public to ${run}, ${loader}`,
    ...letRead(run, loader),
    ...letRead(run, sql`current_user`),
    ...letRead(reader, run),
    // At once, so that the ledger's schema cannot be one that the loader made.
    sql`create schema if not exists annals authorization ${run}`,
    ...(ofConsole ? consoleStatements(ofConsole, { database, run, reader }) : []),
  ];
  await master.execute(
    statements.map(({ text }) => text),
    { settings: CANONICAL_SETTINGS },
  );
}

/** The reader's rights, and those that explaining a change needs: temporary tables, and the copies of tracked inputs. */
function consoleStatements(
  { login, trackedSchema }: ConsoleLogin,
  { database, run, reader }: Readonly<Record<'database' | 'run' | 'reader', Sql>>,
): Sql[] {
  const role = ident(login.username);
  const tracked = ident(trackedSchema);
  return [
    ...loginStatements(login),
    // Lambda freezes a function that has answered, and a transaction that it left would keep its locks for minutes.
    sql`alter role ${role} set idle_in_transaction_session_timeout = '15s'`,
    sql`grant ${reader} to ${role}`,
    sql`grant temporary on database ${database} to ${role}`,
    sql`create schema if not exists ${tracked} authorization ${run}`,
    sql`grant usage on schema ${tracked} to ${role}`,
    sql`grant select on all tables in schema ${tracked} to ${role}`,
    sql`alter default privileges for role ${run} in schema ${tracked} grant select on tables to ${role}`,
  ];
}

function loginStatements({ username, password }: Login): Sql[] {
  const create = sql`
    begin
      if not exists (select from pg_roles where rolname = ${username}) then create role ${ident(username)}; end if;
    end`;
  return [sql`do ${create.text}`, sql`alter role ${ident(username)} login password ${scramVerifier(password)}`];
}

/** Covers all that `owner` creates from now on, in whatever schema. */
function letRead(role: Sql, owner: Sql): Sql[] {
  return [
    sql`alter default privileges for role ${owner} grant usage on schemas to ${role}`,
    sql`alter default privileges for role ${owner} grant select on tables to ${role}`,
  ];
}

/** What PostgreSQL stores for a password (RFC 5802), so that the password itself is in no statement and no log. */
function scramVerifier(password: string): string {
  const iterations = 4096;
  const salt = randomBytes(16);
  const salted = pbkdf2Sync(password, salt, iterations, 32, 'sha256');
  const keyFor = (purpose: string): Buffer => createHmac('sha256', salted).update(purpose).digest();
  const storedKey = createHash('sha256').update(keyFor('Client Key')).digest('base64');
  return `SCRAM-SHA-256$${iterations}:${salt.toString('base64')}$${storedKey}:${keyFor('Server Key').toString('base64')}`;
}
