import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { sessionSettings } from '../../lib/database/settings.js';
import { splitStatements } from '../../lib/database/split-statements.js';
import { type ProjectOptions, type TestProject, testProject } from './project.js';

export const SCENARIOS = fileURLToPath(new URL('../scenarios/', import.meta.url));

interface Expected {
  readonly columns?: string[][];
  readonly rows: (string | null)[][];
}

/** The scenario files of a folder under test/scenarios. */
export function scenariosIn(folder: string): string[] {
  const files = readdirSync(join(SCENARIOS, folder)).filter((file) => file.endsWith('.json'));
  return files.map((file) => `${folder}/${file}`);
}

export function readScenario(file: string) {
  return JSON.parse(readFileSync(join(SCENARIOS, file), 'utf8'));
}

interface PlayOptions extends ProjectOptions {
  /** What takes the place of the CLI in this process, and of its database. */
  readonly through?: (project: TestProject, env: Record<string, string>) => Promise<Partial<TestProject>>;
}

/** Plays a scenario, as test/scenarios/README.md describes it, and gives the project as it ended. */
export async function playScenario(file: string, { through, ...options }: PlayOptions = {}): Promise<TestProject> {
  const folder = dirname(join(SCENARIOS, file));
  const scenario = readScenario(file);
  const from = scenario.project && join(folder, scenario.project);
  const env = { ...options.env };
  const local = await testProject({ ...options, env, from, files: scenario.files });
  const project = { ...local, ...(await through?.(local, env)) };
  for (const [name, value] of Object.entries<string>(scenario.env ?? {}))
    env[name] = value.replace('$DB', project.url ?? '');

  for (const [index, step] of scenario.steps.entries()) {
    if (step.copy) project.copy(join(folder, step.copy));
    project.write(step.files ?? {});
    if (step.sql?.includes('session_replication_role'))
      await project.asSuperuser(step.sql.replace(/^set /, 'set local '));
    else if (/\bbegin;/.test(step.sql ?? '')) await runInTurn(project, step.sql);
    else if (step.sql) await project.sql(step.sql);
    const { status, stdout, output } = await project.cli(
      ...(step.command ?? scenario.command).split(' '),
      ...(step.args ?? []).map((word: string) => word.replace('$PROJECT', project.root)),
      ...(step.at ? ['--at', step.at] : []),
      ...(step.json ? ['--json'] : []),
    );
    const place = `step ${index + 1}:\n${output}`;
    expect(status === 0, place).toBe(step.ok ?? true);
    for (const words of step.says ?? []) expect(output.toLowerCase(), place).toContain(words.toLowerCase());
    for (const words of step.lacks ?? []) expect(output.toLowerCase(), place).not.toContain(words.toLowerCase());
    if (step.json) expect(contains(JSON.parse(stdout), step.json), place).toBe(true);
    if (step.rows) {
      const table = scenario.table.replace(/[^.]+/g, '"$&"');
      await check(project, `select * from ${table}`, step, place, scenario.any_column_order);
    }
    for (const expected of step.checks ?? []) await check(project, expected.query, expected, place);
  }
  return project;
}

/** As psql does: each statement commits by itself, except between `begin` and `commit` or `rollback`. */
async function runInTurn({ sql, database }: TestProject, script: string) {
  let open: string[] | undefined;
  for (const { text } of splitStatements(script)) {
    const statement = text.trim();
    if (statement === 'begin') open = [];
    else if (statement === 'commit') await sql(open.join(';'));
    else if (statement === 'rollback') await database.dryRun((inner) => inner.execute(open, { settings: {} }));
    else await (open ? open.push(statement) : sql(statement));
    if (statement === 'commit' || statement === 'rollback') open = undefined;
  }
}

async function check(project: TestProject, query: string, expected: Expected, place: string, anyOrder = false) {
  const table = await project.database.execute([query], { settings: sessionSettings('UTC') });
  const shown = table.columns
    .map((column, at) => ({ ...column, at }))
    .filter(({ name }) => !name.startsWith('annals_'));
  const positionOf = (name: string) => expected.columns?.findIndex((column) => column[0] === name) ?? 0;
  if (anyOrder) shown.sort((left, right) => positionOf(left.name) - positionOf(right.name));
  if (expected.columns)
    expect(
      shown.map(({ name, type }) => [name, type]),
      place,
    ).toEqual(expected.columns);
  const sorted = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort();
  expect(sorted(table.rows.map((row) => shown.map(({ at }) => row[at]))), `${query}\n${place}`).toEqual(
    sorted(expected.rows),
  );
}

/** Objects may hold more keys than expected, and lists match in any order. */
export function contains(actual, expected): boolean {
  if (Array.isArray(expected)) {
    return actual?.length === expected.length && expected.every((item) => actual.some((one) => contains(one, item)));
  }
  if (expected === null || typeof expected !== 'object') return actual === expected;
  return Object.entries(expected).every(([key, value]) => actual && key in actual && contains(actual[key], value));
}
