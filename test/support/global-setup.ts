import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { prepareEmptyDatabase } from '../../scripts/empty-database.js';
import { findPostgres, findProgram, quickFolder, type Server, startMoto, startPostgres } from './servers.js';

/** Starts the servers that are installed and not given, and passes their URLs to the tests in the environment. */
export default async function setup() {
  if (process.env.ANNALS_TEST_ONLY_NODE) {
    for (const name of ['PG', 'MOTO', 'MOTO_SERVER', 'PYTHON']) delete process.env[`ANNALS_TEST_${name}`];
  }
  // The tests' temporary folder. Workers keep their embedded databases in it until they are ended.
  const temporary = mkdtempSync(join(quickFolder(), 'annals-'));
  // A server may run as another user.
  chmodSync(temporary, 0o755);
  Object.assign(process.env, { TMPDIR: temporary, TEMP: temporary });
  const servers: Server[] = [];
  const stop = async () => {
    await Promise.all(servers.map((server) => server.stop()));
    rmSync(temporary, { recursive: true, force: true });
  };

  async function provide(variable: string, name: string, program: string | undefined, start: typeof startMoto) {
    if (process.env[variable]) return;
    if (!program) {
      console.warn(`Suites that need ${name} are skipped: it is not installed, and ${variable} gives no URL.`);
      return;
    }
    const server = await start(program);
    servers.push(server);
    process.env[variable] = server.url;
  }

  const outcomes = await Promise.allSettled([
    provide('ANNALS_TEST_PG', 'a PostgreSQL server', findPostgres(), startPostgres),
    provide('ANNALS_TEST_MOTO', 'moto', process.env.ANNALS_TEST_MOTO_SERVER || findProgram('moto_server'), startMoto),
    prepareEmptyDatabase(),
  ]);
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (!failure) return stop;
  await stop();
  throw failure.reason;
}
