import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { onTestFinished } from 'vitest';
import { sessionSettings } from '../../lib/database/settings.js';
import type { Stores } from '../../lib/history/session.js';
import { bareCli } from './bare-cli.js';
import { type Driver, openTestDatabase } from './databases.js';

export type Files = Record<string, string | Uint8Array | null>;
export type TestProject = Awaited<ReturnType<typeof testProject>>;

export interface ProjectOptions {
  readonly files?: Files;
  /** A folder to start from. */
  readonly from?: string;
  readonly driver?: Driver;
  /** In place of the folder archive and the ledger's approvals. */
  readonly stores?: Partial<Stores>;
  readonly env?: Record<string, string>;
}

const settings = sessionSettings('UTC');

/** A project folder and an empty database with a schema `app`, driven through the CLI in this process. */
export async function testProject({ files = {}, from, driver, stores, env }: ProjectOptions = {}) {
  const root = mkdtempSync(join(tmpdir(), 'annals-project-'));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const opened = await openTestDatabase(driver, { reuseLedger: true });
  const { database } = opened;

  /** Lays files over the project; null removes one. */
  const write = (contents: Files) => {
    for (const [name, content] of Object.entries(contents)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      if (content === null) rmSync(join(root, name), { force: true });
      else writeFileSync(join(root, name), content);
    }
  };
  const copy = (folder: string) => {
    const found = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const paths = found.map((entry) => join(entry.parentPath, entry.name));
    write(Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path)])));
  };
  /** Runs SQL, and gives the last statement's rows as text. */
  const sql = async (script: string) => (await database.execute([script], { settings })).rows;

  /** Changes history with its guard open, so that no trigger sees it, as damage to a disk would. */
  const tamper = (script: string) => sql(`set local annals.writing = 'on'; ${script}`);

  const cli = (...argv: string[]) =>
    bareCli({ cwd: root, env: { HOME: root, ...env }, stores: { database, ...stores } })(...argv);
  /** Runs a command that must succeed, and gives its `--json` document. */
  const annals = async (...argv: string[]) => {
    const { status, stdout, output } = await cli(...argv, '--json');
    if (status !== 0) throw new Error(`annals ${argv.join(' ')} exited with ${status}:\n${output}`);
    return JSON.parse(stdout);
  };

  write({ 'dbt_project.yml': 'name: shop\n' });
  if (from) copy(from);
  write(files);
  await sql('create schema app');
  return { ...opened, root, write, copy, sql, tamper, cli, annals };
}

/** The file that declares these tables of the schema `app` as sources. */
export function sources(...tables: string[]): Files {
  return {
    'models/sources.yml': JSON.stringify({ sources: [{ name: 'app', tables: tables.map((name) => ({ name })) }] }),
  };
}

/** The files of a snapshot `<table>_snapshot` of the source `app.<table>`. */
export function snapshotOf(table: string, config: Record<string, unknown>): Files {
  const snapshot = { name: `${table}_snapshot`, relation: `source('app', '${table}')`, config };
  return { ...sources(table), [`snapshots/${table}.yml`]: JSON.stringify({ snapshots: [snapshot] }) };
}
