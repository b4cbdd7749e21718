import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { main } from '../lib/cli/main.js';
import { processTerminal } from '../lib/cli/process-terminal.js';
import { painter } from '../lib/cli/terminal.js';
import { openEmbedded } from '../lib/database/pglite/database.js';
import { EMPTY_DATABASE, prepareEmptyDatabase } from '../scripts/empty-database.js';

/** The story edits its project, so it plays on a copy, which each start replaces. */
const PROJECT = process.argv[2] ?? join('.annals', 'income');

const SOURCES = `
  create schema app;
  create table app.revenues (month_year text, product_category text, revenue int, updated_at timestamp);
  insert into app.revenues
  select 'January 2022', *, '2022-01-15 12:00' from (values ('clothing', 200), ('electronics', 500), ('books', 400)) as v;
  create table app.costs (cost_id int, month_year text, product_category text, cost int, tax int, updated_at timestamp);
  insert into app.costs
  select *, '2022-01-15 12:00' from (values
    (1, 'Junkuary 2022', 'books', 50, 1), (2, 'Junkuary 2022', 'books', 48, 1), (3, 'Junkuary 2022', 'clothing', 49, 1),
    (4, 'Junkuary 2022', 'electronics', 49, 1), (5, 'January 2022', 'clothing', 99, 1),
    (6, 'January 2022', 'electronics', 299, 1), (7, 'January 2022', 'books', 100, 0)
  ) as v`;
const CORRECTION = `
  update app.costs set month_year = 'January 2022', updated_at = '2022-02-03 12:00' where month_year = 'Junkuary 2022'`;
const HISTORY =
  'select product_category, income, version, label, correct_version from history.income order by version, income';

const terminal = processTerminal();
const paint = painter(terminal.color);

function tell(text: string): void {
  terminal.out(`\n${paint('bold', text)}\n`);
}

function spell(argv: readonly string[]): string {
  return argv.map((word) => (/[ *]/.test(word) ? `"${word}"` : word)).join(' ');
}

tell("What was January's income? Starting an embedded PostgreSQL to find out.");
rmSync(join(PROJECT, '.annals'), { recursive: true, force: true });
cpSync(new URL('./income', import.meta.url), PROJECT, { recursive: true });
await prepareEmptyDatabase();
cpSync(EMPTY_DATABASE, join(PROJECT, '.annals', 'database'), { recursive: true });
const database = await openEmbedded(join(PROJECT, '.annals', 'database'));

async function annals(...argv: string[]): Promise<void> {
  terminal.out(`${paint('cyan', `$ annals ${spell(argv)}`)}\n`);
  const status = await main([...argv, '--project', PROJECT], terminal, { database });
  if (status !== 0) throw new Error(`annals ${argv[0]} ended with the status ${status}`);
}

try {
  tell('1. January is closed. Four costs are booked under "Junkuary" by mistake.');
  await database.execute([SOURCES], { settings: {} });
  await annals('build', '--at', '2022-01-30T12:00:00Z');

  tell('2. The source is corrected.');
  await database.execute([CORRECTION], { settings: {} });
  await annals('build', '--at', '2022-02-03T16:00:00Z');

  tell('3. The formula is fixed: tax is no cost. A plan shows what that will do, before anything is written.');
  const model = join(PROJECT, 'models', 'stg_costs.sql');
  writeFileSync(model, readFileSync(model, 'utf8').replace('cost + tax', 'cost'));
  await annals('plan');
  await annals('build', '--at', '2022-02-10T08:00:00Z');

  tell('Sales approves the third answer. All three are kept.');
  await annals('approve', 'income', 'January 2022', '3', '--by', 'sales', '--comment', 'Final', '--at', '2022-02-11');
  await annals('sql', HISTORY);

  tell(`The archive in ${join(PROJECT, '.annals', 'archive')} holds a copy of it all.`);
  await annals('verify');

  tell('Try next:');
  for (const argv of [
    ['versions', 'income', 'January 2022'],
    ['history', 'costs_snapshot', '1'],
    ['replay', 'income', 'January 2022', '--logic-of', '3', '--data-of', '1'],
    ['site'],
  ]) {
    terminal.out(`  npx annals ${spell([...argv, '--project', PROJECT])}\n`);
  }

  tell('And why did clothing go from 100 to 52?');
  await annals('explain', 'income', 'January 2022', '--from', '1', '--to', '3');
} finally {
  await database.close();
}
