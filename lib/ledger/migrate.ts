// The ledger is the schema `annals`: the record of runs, of history tables and of their batches. `migrations/` changes
// its tables, `functions/` holds the one definition of each function, and the other files here are its queries.
// This file creates it and brings it up to date.
import { readdirSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { join, type Sql, sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { queryJson } from './json-queries.js';

/** The build copies these folders beside each bundle. */
const MIGRATIONS = new URL('./migrations/', import.meta.url);
const FUNCTIONS = new URL('./functions/', import.meta.url);

/** A migration with this line stops earlier releases from using the ledger. */
const BREAKING = /^-- breaking$/m;

export const LEDGER_SCHEMA = 'annals';

/** `annals.` or `'annals'` as a schema. The names of our run-time settings start so too. */
const SCHEMA_IN_SCRIPT = /(?<![\w"]|set_config\('|current_setting\(')annals(?=\.(?!yml))|(?<=')annals(?=')/g;

const PREPARE = `
  select pg_advisory_xact_lock(1634626100, 0);
  do $$ begin
    if not exists (select from pg_namespace where nspname = 'annals') then create schema annals; end if;
  end $$;
  create table if not exists annals.migrations (
    version integer primary key,
    name text not null,
    breaking boolean not null,
    applied_at timestamptz not null default clock_timestamp()
  )`;

/** What a member of the owner's role creates must belong to the owner, who could otherwise not replace it later. */
const BECOME_OWNER = sql`
  perform set_config('role', pg_get_userbyid(relowner), true)
  from pg_class
  where oid = 'annals.migrations'::regclass and pg_get_userbyid(relowner) <> current_user and pg_has_role(relowner, 'usage')
    and not exists (select from pg_proc where pronamespace = relnamespace and proowner <> relowner);`;

const appliedSchema = z.array(z.object({ version: z.number(), breaking: z.boolean() }));

export function migrationFiles(): string[] {
  return readdirSync(MIGRATIONS).sort();
}

/** The current definition of every function. It is run after the last migration, whenever that one is applied. */
export function functionsScript(): string {
  const files = readdirSync(FUNCTIONS).sort();
  return files.map((file) => readFileSync(new URL(file, FUNCTIONS), 'utf8')).join('\n');
}

export function ledgerSchemaOf(database: Database): string {
  return database.ledgerSchema ?? LEDGER_SCHEMA;
}

/** The names of what the ledger's scripts create. `kinds` is a pattern. */
export function ledgerObjects(kinds = '\\w+'): Set<string> {
  const scripts = [PREPARE, ...migrationFiles().map(migrationScript), functionsScript()].join('\n');
  const created = new RegExp(`create (?:or replace |unlogged )?(?:${kinds}) (?:if not exists )?annals\\.(\\w+)`, 'g');
  return new Set(Array.from(scripts.matchAll(created), ([, name = '']) => name));
}

function migrationScript(file: string): string {
  return readFileSync(new URL(file, MIGRATIONS), 'utf8');
}

/** Scripts also name what earlier ledgers had, and build names from parts, so every mention of the schema is replaced. */
function inSchema(schema: string, script: string): string {
  return script.replace(SCHEMA_IN_SCRIPT, schema);
}

export async function hasLedger(database: Database): Promise<boolean> {
  const rows = await database.query(sql`select (to_regclass('annals.migrations') is not null)::text`);
  return rows[0]?.[0] === 'true';
}

/** Creates the ledger or brings it up to date, in one transaction. Safe to run twice, and at once. */
export async function migrate(database: Database): Promise<void> {
  if (!(await migrateIfThere(database))) await applyPending(database, migrationFiles());
}

/** Brings a ledger up to date. Where there is none, it makes none and gives false. */
export async function migrateIfThere(database: Database): Promise<boolean> {
  if (!(await hasLedger(database))) return false;
  await applyPending(database, await pendingMigrations(database));
  return true;
}

/** The files that an existing ledger has not had. It writes nothing, and refuses a ledger that is too new to use. */
export async function pendingMigrations(database: Database): Promise<string[]> {
  const query = sql`(select coalesce(jsonb_agg(migration), '[]') from annals.migrations as migration)`;
  const applied = await queryJson(database, query, appliedSchema);
  const files = migrationFiles();
  const known = new Set(files.map(versionOf));
  const newer = applied.find(({ version, breaking }) => breaking && !known.has(version));
  if (newer) {
    throw new AnnalsError(
      'ledger_too_new',
      `The ledger has format ${newer.version}, which a later release of annals wrote. Upgrade annals.`,
    );
  }
  return files.filter((file) => !applied.some(({ version }) => version === versionOf(file)));
}

async function applyPending(database: Database, pending: readonly string[]): Promise<void> {
  const schema = ledgerSchemaOf(database);
  const prepare = inSchema(schema, PREPARE).replace('create schema annals;', `create schema ${schema};`);
  if (pending.length > 0) await database.execute([prepare, upgrade(pending, schema)], { settings: CANONICAL_SETTINGS });
}

/**
 * Applies the migrations, then the functions. While this process waited for the lock another may have applied some, or
 * all and more: then the functions are left alone, since they may be those of a later release.
 */
function upgrade(pending: readonly string[], schema: string): string {
  const body = sql`
    declare
      caller_role constant text := current_setting('role');
      checks_bodies constant text := current_setting('check_function_bodies');
    begin
      if ${isApplied(pending.at(-1) ?? '')} then
        return;
      end if;
      ${BECOME_OWNER}
      ${join(
        pending.map((file) => applyOnce(file, schema)),
        '\n',
      )}
      -- A function may call one that is defined after it.
      set local check_function_bodies = off;
      execute ${inSchema(schema, functionsScript())};
      perform annals.make_triggers(), annals.keep_hashes_private();
      -- A dry run goes on in this transaction.
      perform set_config('check_function_bodies', checks_bodies, true), set_config('role', caller_role, true);
    end`;
  return sql`do ${body.text}`.text;
}

function applyOnce(file: string, schema: string): Sql {
  const script = inSchema(schema, migrationScript(file));
  return sql`
    if not ${isApplied(file)} then
      execute ${script};
      insert into annals.migrations (version, name, breaking) values (${versionOf(file)}, ${file}, ${BREAKING.test(script)});
    end if;`;
}

function isApplied(file: string): Sql {
  return sql`exists (select from annals.migrations where version = ${versionOf(file)})`;
}

function versionOf(file: string): number {
  return Number.parseInt(file, 10);
}
