import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import type pg from 'pg';
import { parse } from 'pg-connection-string';
import { z } from 'zod';
import { messageOf, UsageError } from '../../errors.js';
import { isRdsHost } from './certificates.js';

/** Named and meant as in libpq. What is left out comes from the `PG*` environment variables. */
export interface PgFields {
  readonly host?: string | undefined;
  readonly port?: number | undefined;
  readonly user?: string | undefined;
  readonly password?: string | undefined;
  readonly database?: string | undefined;
  readonly options?: string | undefined;
  readonly application_name?: string | undefined;
  /** In seconds; 0 waits for ever. */
  readonly connect_timeout?: number | undefined;
  readonly sslmode?: string | undefined;
  readonly sslrootcert?: string | undefined;
  readonly sslcert?: string | undefined;
  readonly sslkey?: string | undefined;
  /** Node's own TLS options, in place of the four `ssl…` fields. */
  readonly ssl?: boolean | ConnectionOptions | undefined;
}

export type PgTarget = { readonly url: string } | PgFields;

/** Long enough for a paused Aurora cluster to wake. */
const CONNECT_TIMEOUT_SECONDS = 45;

/** A bare `#`, `/` or `?` in a password, whose rest would be taken for a name and shown in messages. */
const CUT_PASSWORD = /#|^\w+:\/\/[^/?]*(\/[^?]*|\?[^=]*)@/;

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const wholeNumber = text.pipe(z.string().regex(/^\d+$/).transform(Number).optional());

const urlSchema = z.object({
  host: text,
  port: wholeNumber,
  user: text,
  password: text,
  database: text,
  dbname: text,
  options: text,
  application_name: text,
  connect_timeout: wholeNumber,
  sslmode: text,
  sslrootcert: text,
  sslcert: text,
  sslkey: text,
  ssl: z.unknown().optional(),
  // Ignoring these could lead to another server.
  hostaddr: z.never().optional(),
  service: z.never().optional(),
});

/**
 * The ways to connect, in the order to try them: `prefer` and `allow` have two.
 * @internal Users do not have pg's types.
 */
export function clientConfigs(target: PgTarget): pg.ClientConfig[] {
  const fields = 'url' in target ? fieldsOfUrl(target.url) : target;
  const { host, port, user, password, database, options } = fields;
  return encryptions(fields).map((ssl) => ({
    ...{ host, port, user, password, database, options, ssl },
    application_name: fields.application_name,
    fallback_application_name: 'annals',
    connectionTimeoutMillis: (fields.connect_timeout ?? CONNECT_TIMEOUT_SECONDS) * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
  }));
}

/** The server as OpenLineage names it, without the login. */
export function namespaceOf(target: PgTarget): string {
  const { host = process.env.PGHOST, port = process.env.PGPORT } = 'url' in target ? fieldsOfUrl(target.url) : target;
  return `postgres://${!host || host.startsWith('/') ? 'localhost' : host}:${port || 5432}`;
}

function fieldsOfUrl(url: string): PgFields {
  // The URL holds the password, so no message repeats it.
  const fix = 'Write it as postgres://user:password@host:5432/database, with special characters percent-encoded.';
  if (!/^postgres(ql)?:\/\//i.test(url)) throw badTarget(`The database URL is not one for PostgreSQL. ${fix}`);
  // The parser gets no options: it would give sslmode a meaning of its own.
  const [address = '', query = ''] = url.split(/\?(.*)/s);
  const unreadable = badTarget(`The database URL cannot be read. ${fix}`);
  if (CUT_PASSWORD.test(url)) throw unreadable;
  let parsed: unknown;
  try {
    parsed = { ...parse(address), ...Object.fromEntries(new URLSearchParams(query.replaceAll('+', '%2B'))) };
  } catch {
    throw unreadable;
  }
  const { data, error } = urlSchema.safeParse(parsed);
  if (!data) throw badTarget(`The ${error.issues[0]?.path.join()} of the database URL is not supported. ${fix}`);
  const { ssl, dbname, ...fields } = data;
  const sslmode = fields.sslmode ?? (ssl === 'true' || ssl === '1' ? 'require' : undefined);
  return { ...fields, sslmode, database: dbname ?? fields.database };
}

function encryptions(fields: PgFields): (boolean | ConnectionOptions)[] {
  if (fields.ssl !== undefined) return [fields.ssl];
  const { PGSSLMODE, PGSSLROOTCERT, PGSSLCERT, PGSSLKEY, PGHOST } = process.env;
  const root = fields.sslrootcert ?? PGSSLROOTCERT;
  const host = fields.host || PGHOST;
  // Unlike libpq. Every RDS server has a certificate for its name, so there is no reason to take an unknown one.
  const mode = fields.sslmode ?? (PGSSLMODE || (root === 'system' || isRdsHost(host) ? 'verify-full' : 'prefer'));
  if (mode === 'disable' || host?.startsWith('/')) return [false];

  const ca = root === 'system' ? undefined : readPem('sslrootcert', root);
  const cert = readPem('sslcert', fields.sslcert ?? PGSSLCERT);
  const full: ConnectionOptions = { ca, cert, key: readPem('sslkey', fields.sslkey ?? PGSSLKEY) };
  // As in libpq, a root certificate is checked in every mode once there is one, and the host's name only in one.
  const lenient = (): ConnectionOptions => ({
    ...full,
    rejectUnauthorized: !!ca,
    checkServerIdentity: () => undefined,
  });
  if (mode === 'allow') return [false, lenient()];
  if (mode === 'prefer') return [lenient(), false];
  if (mode === 'require' || (mode === 'verify-ca' && ca)) return [lenient()];
  if (mode === 'verify-full') return [full];
  if (mode === 'verify-ca') throw badTarget('sslmode verify-ca needs a certificate file. Name it in sslrootcert.');
  throw badTarget(`sslmode "${mode}" is unknown. Use disable, allow, prefer, require, verify-ca or verify-full.`);
}

function readPem(setting: string, path: string | undefined): string | undefined {
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw badTarget(`The file of ${setting} cannot be read: ${messageOf(error)}`);
  }
}

function badTarget(message: string): UsageError {
  return new UsageError('bad_connection', message);
}
