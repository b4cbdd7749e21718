import { expect, it } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { sources, testProject } from '../support/project.js';

const QUERY = "select * from {{ source('app', 'orders') }}";
const NODES = {
  'snapshots/kept.sql': `{{ config(unique_key='id', strategy='check', check_cols='all') }} ${QUERY}`,
  'models/shown.sql': QUERY,
  'models/copied.sql': `{{ config(materialized='table') }} ${QUERY}`,
  'models/added.sql': `{{ config(materialized='incremental') }} ${QUERY} {% if is_incremental() %} where false {% endif %}`,
  'tests/checked.sql': `${QUERY} where false`,
};

it('takes at most three Data API calls for a node that has not changed', async () => {
  const project = await testProject({
    driver: 'data-api',
    files: { ...sources('orders'), ...NODES, 'models/base.sql': 'select 1 as n' },
  });
  await project.sql('create table app.orders as select 1 as id');
  await project.annals('build');
  const callsOf = async (...names: string[]) => {
    const before = project.standIn.calls.length;
    await project.annals('build', '--select', 'base', ...names);
    return project.standIn.calls.length - before;
  };

  const overhead = await callsOf();
  const costs = {};
  for (const name of ['kept', 'shown', 'copied', 'added', 'checked']) costs[name] = (await callsOf(name)) - overhead;
  expect(costs).toEqual({ kept: 2, shown: 2, copied: 2, added: 3, checked: 1 });
});

describeWithServer('threads', () => {
  it.each(['pg', 'data-api'] as const)('run independent nodes side by side on %s', async (driver) => {
    // Each waits for the other to have started, which one thread would never see.
    const meeting = `do $$ begin
      perform nextval('app.arrivals');
      for turn in 1..600 loop exit when (select last_value from app.arrivals) = 2; perform pg_sleep(0.05); end loop;
      assert (select last_value from app.arrivals) = 2;
    end $$`;
    const model = `{{ config(post_hook="${meeting.replaceAll('\n', ' ')}") }} select 1 as n`;
    const project = await testProject({ driver, files: { 'models/one.sql': model, 'models/two.sql': model } });
    await project.sql('create sequence app.arrivals');
    expect((await project.annals('run', '--threads', '2')).nodes).toMatchObject([
      { status: 'success' },
      { status: 'success' },
    ]);
  });
});
