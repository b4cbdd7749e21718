import type pg from 'pg';
import type { Database } from '../../lib/database/database.js';
import type { Connections } from '../../lib/database/wire-database.js';

/** Where the ledger waits between tests. The prefix keeps it out of lists of a user's schemas. */
const ASIDE = 'pg_kept_ledger';
const INSTALLS_LEDGER = /create table if not exists annals\.migrations/;

/** Changes when any object of the ledger is made, altered, granted or dropped. Null without a ledger. */
const DEFINITION = `
  select md5(concat(nspowner, nspacl, array(
    with relations as (select oid, xmin from pg_class where relnamespace = space.oid)
    select row(id, xmin)::text from (
      select oid, xmin from relations
      union all select oid, xmin from pg_proc where pronamespace = space.oid
      union all select oid, xmin from pg_type where typnamespace = space.oid
      union all select oid, xmin from pg_constraint where connamespace = space.oid
      union all select attrelid, xmin from pg_attribute where attrelid = any(array(select oid from relations))
      union all select oid, xmin from pg_trigger where tgrelid in (select oid from relations)
      union all select oid, xmin from pg_rewrite where ev_class in (select oid from relations)
    ) as objects (id, xmin)
    order by 1
  ))) as digest
  from pg_namespace as space where nspname = 'annals'`;

const RELATIONS = `
  select oid::regclass::text as name, relkind = 'S' as is_sequence
  from pg_class where relnamespace = 'annals'::regnamespace and relkind in ('r', 'S')`;

interface Installed {
  readonly scripts: string;
  readonly definition: string;
  /** Takes the tables and sequences back to how the installation left them. */
  readonly reset: string;
}

/**
 * Installing the ledger is a third of a small test's time on PGlite. So after a test its ledger is emptied and renamed,
 * and the next test starts without one, as ever. When that test sends the very scripts that made the ledger, it is
 * renamed back instead. A ledger whose definition a test has changed is not kept.
 */
export class KeptLedger {
  #installed: Installed | undefined;
  #isAside = false;

  constructor(private readonly connections: Connections) {}

  offerTo(database: Database): Database {
    const execute: Database['execute'] = async (scripts, options) => {
      const text = scripts.join('\n');
      if (!INSTALLS_LEDGER.test(text) || (await withClient(this.connections, definitionIn))) {
        return database.execute(scripts, options);
      }
      if (this.#isAside && this.#installed?.scripts === text) {
        this.#isAside = false;
        await withClient(this.connections, (client) => client.query(`alter schema ${ASIDE} rename to annals`));
        return { columns: [], rows: [] };
      }
      const result = await database.execute(scripts, options);
      if (!this.#isAside)
        this.#installed = await withClient(this.connections, (client) => describeInstalled(client, text));
      return result;
    };
    return { ...database, execute };
  }

  async putAside(client: pg.ClientBase): Promise<void> {
    if (!this.#installed || this.#isAside || (await definitionIn(client)) !== this.#installed.definition) return;
    // As a replica, the session checks no foreign keys, so the tables can be emptied in any order.
    await client.query(`
      set local session authorization postgres;
      set local session_replication_role = replica;
      set local allow_system_table_mods = on;
      ${this.#installed.reset};
      alter schema annals rename to ${ASIDE}`);
    this.#isAside = true;
  }
}

export async function withClient<T>(connections: Connections, work: (client: pg.ClientBase) => Promise<T>): Promise<T> {
  const { client, release } = await connections.lease();
  return work(client).finally(release);
}

async function definitionIn(client: pg.ClientBase): Promise<string | undefined> {
  return (await client.query(DEFINITION)).rows[0]?.digest;
}

async function describeInstalled(client: pg.ClientBase, scripts: string): Promise<Installed> {
  const reset: string[] = [];
  for (const { name, is_sequence: isSequence } of (await client.query(RELATIONS)).rows) {
    if (isSequence) {
      const [{ last_value: value, is_called: isCalled }] = (await client.query(`select * from ${name}`)).rows;
      reset.push(`select setval('${name}', ${value}, ${isCalled})`);
      continue;
    }
    const [{ rows }] = (await client.query(`select array_agg(one)::text as rows from ${name} as one`)).rows;
    reset.push(`delete from ${name}`);
    if (rows) reset.push(`insert into ${name} select * from unnest(${client.escapeLiteral(rows)}::${name}[])`);
  }
  return { scripts, definition: (await definitionIn(client)) ?? '', reset: reset.join(';\n') };
}
