import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Database } from '../../lib/database/database.js';
import { EMPTY_DATABASE } from '../../scripts/empty-database.js';

const EMPTY = `
  do $$ declare name text; begin
    for name in select nspname from pg_namespace where nspname !~ '^(pg_|information_schema$)' loop
      execute format('drop schema %I cascade', name);
    end loop;
  end $$;
  create schema public;
  alter database analytics reset all`;

/** Starting PGlite takes seconds and emptying it milliseconds, so the tests of one file share instances. */
const idle: { database: Database; directory: string; uses: number }[] = [];

/** A session keeps the plans of dropped functions and looks at each on every change, so every ledger slows it. */
const MOST_USES = 12;

export function embeddedDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'annals-embedded-'));
  cpSync(EMPTY_DATABASE, directory, { recursive: true });
  writeFileSync(join(directory, 'data', 'postgresql.auto.conf'), 'fsync=off\nfull_page_writes=off\n');
  return directory;
}

/** An empty embedded database, whose `close` gives it back. */
export async function borrowEmbedded(): Promise<Database> {
  const instance = idle.pop() ?? (await start());
  let closing: Promise<void> | undefined;
  const giveBack = async () => {
    if (++instance.uses === MOST_USES) return stop(instance);
    try {
      await instance.database.execute([EMPTY], { settings: {} });
      idle.push(instance);
    } catch {
      // A test may have stopped it on purpose.
      await stop(instance);
    }
  };
  return { ...instance.database, close: () => (closing ??= giveBack()) };
}

export async function stopIdleEmbedded(): Promise<void> {
  await Promise.all(idle.splice(0).map(stop));
}

async function start() {
  const { openEmbedded } = await import('../../lib/database/pglite/database.js');
  const directory = embeddedDirectory();
  return { directory, uses: 0, database: await openEmbedded(directory) };
}

async function stop({ database, directory }: (typeof idle)[number]) {
  await database.close().finally(() => rmSync(directory, { recursive: true }));
}
