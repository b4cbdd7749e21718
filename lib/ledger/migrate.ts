import { readdirSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import type { Database } from '../database/database.js';
import { CANONICAL_SETTINGS } from '../database/settings.js';
import { sql } from '../database/sql.js';
import { AnnalsError } from '../errors.js';
import { queryJson } from './json-queries.js';

/** The build copies this folder beside each bundle. */
const FOLDER = new URL('./migrations/', import.meta.url);

/** A migration with this line stops earlier releases from using the ledger. */
const BREAKING = /^-- breaking$/m;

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

const appliedSchema = z.array(z.object({ version: z.number(), breaking: z.boolean() }));

export function migrationFiles(): string[] {
  return readdirSync(FOLDER).sort();
}

export async function hasLedger(database: Database): Promise<boolean> {
  const rows = await database.query(sql`select (to_regclass('annals.migrations') is not null)::text`);
  return rows[0]?.[0] === 'true';
}

/** Creates the ledger or brings it up to date, in one transaction. Safe to run twice, and at once. */
export async function migrate(database: Database): Promise<void> {
  if (!(await migrateIfThere(database))) await applyPending(database, []);
}

/** Brings a ledger up to date. Where there is none, it makes none and gives false. */
export async function migrateIfThere(database: Database): Promise<boolean> {
  if (!(await hasLedger(database))) return false;
  const applied = sql`(select coalesce(jsonb_agg(migration), '[]') from annals.migrations as migration)`;
  await applyPending(database, await queryJson(database, applied, appliedSchema));
  return true;
}

async function applyPending(database: Database, applied: z.infer<typeof appliedSchema>): Promise<void> {
  const files = migrationFiles();
  const known = new Set(files.map(versionOf));
  const newer = applied.find(({ version, breaking }) => breaking && !known.has(version));
  if (newer) {
    throw new AnnalsError(
      'ledger_too_new',
      `The ledger has format ${newer.version}, which a later release of annals wrote. Upgrade annals.`,
    );
  }
  const pending = files.filter((file) => !applied.some(({ version }) => version === versionOf(file)));
  if (pending.length > 0) await database.execute([PREPARE, ...pending.map(guarded)], { settings: CANONICAL_SETTINGS });
}

/** The migration, skipped if another process applied it while this one waited for the lock. */
function guarded(file: string): string {
  const script = readFileSync(new URL(file, FOLDER), 'utf8');
  const version = versionOf(file);
  const body = sql`
    begin
      if not exists (select from annals.migrations where version = ${version}) then
        execute ${script};
        insert into annals.migrations (version, name, breaking) values (${version}, ${file}, ${BREAKING.test(script)});
      end if;
    end`;
  return sql`do ${body.text}`.text;
}

function versionOf(file: string): number {
  return Number.parseInt(file, 10);
}
