import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { timed, type Workbench } from './workbench.js';

export const DBT: string | undefined = process.env.DBT || undefined;

const resultsSchema = z.object({ results: z.array(z.object({ execution_time: z.number() })) });

/** Runs real dbt on the bench's project, in the target schema `dbt`. Times are in ms. */
export async function runDbt(bench: Workbench, ...argv: string[]): Promise<{ node: number; command: number }> {
  const { hostname, port, username, password, pathname } = new URL(bench.url);
  const output = {
    type: 'postgres',
    host: hostname,
    port: Number(port || 5432),
    user: username,
    password,
    dbname: pathname.slice(1),
    schema: 'dbt',
  };
  const folder = join(bench.root, 'dbt');
  bench.write({
    'dbt/profiles.yml': JSON.stringify({ bench: { target: 'only', outputs: { only: output } } }),
  });
  const flags = ['--profile', 'bench', '--profiles-dir', folder, '--target-path', folder, '--log-path', folder];
  const env = { ...process.env, DO_NOT_TRACK: '1', DBT_SEND_ANONYMOUS_USAGE_STATS: 'false', PGTZ: 'UTC' };
  const command = await timed(() =>
    execFileSync(DBT ?? 'dbt', [...argv, ...flags], { cwd: bench.root, env, encoding: 'utf8' }),
  );
  const { results } = resultsSchema.parse(JSON.parse(readFileSync(join(folder, 'run_results.json'), 'utf8')));
  return { node: Math.round(1000 * (results[0]?.execution_time ?? Number.NaN)), command };
}
