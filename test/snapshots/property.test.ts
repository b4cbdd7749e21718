import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sessionSettings } from '../../lib/database/settings.js';
import { type TestProject, testProject } from '../support/project.js';
import { type State, snapshot } from './model.js';
import { days, timeOf, World } from './world.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 20260101);
const STORIES = Number(process.env.ANNALS_TEST_STORIES ?? 6);
const LONG_AFTER = '2026-01-01';

const sorted = (rows: readonly unknown[]) => rows.map((row) => JSON.stringify(row)).sort();

async function storedRows(project: TestProject) {
  const query = 'select * from analytics.items_snapshot';
  const { columns, rows } = await project.database.execute([query], { settings: sessionSettings('UTC') });
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])));
}

async function expectAsModelled(project: TestProject, state: State, story: string) {
  const stored = await storedRows(project);
  const values = (row) =>
    ['a', 'b', 'c'].map(
      (first) => Object.entries(row).find(([name]) => name.replace(/x+$/, '') === first)?.[1] ?? null,
    );
  const end = (row) => (row.dbt_valid_to > '2999' ? null : row.dbt_valid_to);
  expect(
    sorted(
      stored.map((row) => [
        row.id,
        values(row),
        row.dbt_updated_at,
        row.dbt_valid_from,
        end(row),
        row.dbt_is_deleted === 'True',
      ]),
    ),
    story,
  ).toEqual(
    sorted(
      state.versions.map((one) => [
        one.key,
        values(one.values),
        timeOf(one.at),
        timeOf(one.from),
        timeOf(one.to),
        one.deleted,
      ]),
    ),
  );

  // Soundness is checked on the table itself, whatever the model says.
  expect(new Set(stored.map((row) => row.dbt_scd_id)).size, story).toBe(stored.length);
  for (const row of stored) {
    expect((end(row) ?? '9') >= row.dbt_valid_from, story).toBe(true);
    const others = stored.filter((other) => other !== row && other.id === row.id);
    const overlapping = others.filter(
      (other) => other.dbt_valid_from < (end(row) ?? '9') && row.dbt_valid_from < (end(other) ?? '9'),
    );
    expect(overlapping, story).toEqual([]);
  }
}

async function reading(project: TestProject, ...flags: string[]) {
  const tables = [
    await project.annals('as-of', 'items_snapshot', LONG_AFTER, ...flags),
    await project.annals('as-of', 'items_snapshot', timeOf(100), ...flags),
  ];
  return tables.map(({ columns, rows }) => ({ columns, rows: sorted(rows) }));
}

/** Restores into an empty database, then damages one thing that `pick` chooses, which `verify` must name. */
async function expectRestoredAndWatched(project: TestProject, pick: number) {
  const archive = join(project.root, '.annals', 'archive');
  const restored = await testProject();
  await restored.annals('restore', '--archive', archive);
  const rows = await storedRows(project);
  const byName = (row) => Object.entries(row).sort();
  expect(sorted((await storedRows(restored)).map(byName))).toEqual(sorted(rows.map(byName)));
  await restored.annals('verify', '--archive', archive);

  if (pick % 2) {
    const { dbt_scd_id: id } = rows[pick % rows.length];
    await restored.tamper(`update analytics.items_snapshot set a = coalesce(a, 0) + 9 where dbt_scd_id = '${id}'`);
  } else {
    const files = readdirSync(archive, { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.parquet'))
      .sort();
    const file = join(archive, files[pick % files.length]);
    const bytes = readFileSync(file);
    bytes[pick % bytes.length] ^= 1;
    writeFileSync(file, bytes);
  }
  expect(await restored.cli('verify', '--archive', archive)).toMatchObject({
    status: 1,
    output: expect.stringMatching(/items_snapshot.*batch \d+/),
  });
}

it.each(fc.sample(days, { seed: SEED, numRuns: STORIES }).map((story, number) => ({ story, number })))(
  'random story $number gives the history of a plain model, every earlier state back, and the same again from its archive',
  async ({ story, number }) => {
    const project = await testProject();
    const world = new World();
    let state: State = { versions: [], config: undefined };
    const undoable: State[] = [];
    const earlier = new Map<string, unknown>();

    for (const [day, { changes, undo }] of story.entries()) {
      const now = 48 + day * 24;
      const told = JSON.stringify(story.slice(0, day + 1), null, 0);
      for (const change of changes) world.apply(change, now);
      project.write(world.files);
      await project.sql(world.sql);
      const next = snapshot(state, world.source, world.columns, world.config, now);
      const { status, output } = await project.cli('snapshot', '--at', timeOf(now));
      expect(status, `${output}\n${told}`).toBe(next ? 0 : 1);
      if (!next) {
        expect(output).toContain('duplicate');
        world.dropDuplicates();
        if (!state.config) continue;
      }
      const visible = ({ versions }: State) => JSON.stringify(versions, (_, value) => value ?? undefined);
      if (next && visible(next) !== visible(state)) undoable.push(state);
      state = next ?? state;
      await expectAsModelled(project, state, `${output}\n${told}`);
      earlier.set(timeOf(now), await reading(project));

      if (undo && undoable.length > 1) {
        await project.annals('undo', 'items_snapshot', '--at', timeOf(now + 1));
        state = undoable.pop();
        await expectAsModelled(project, state, `after the undo of\n${told}`);
        earlier.set(timeOf(now + 1), await reading(project));
      }
    }

    for (const [time, then] of earlier)
      expect(await reading(project, '--known-at', time), `known at ${time}`).toEqual(then);
    await expectRestoredAndWatched(project, fc.sample(fc.nat(), { seed: SEED + number, numRuns: 1 })[0]);
  },
);
