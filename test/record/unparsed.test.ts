import { expect, it } from 'vitest';
import { incomeStory, JANUARY } from '../support/reports.js';

it('reads and approves history although the project does not parse', async () => {
  const { write, cli, annals, approved } = await incomeStory();
  write({
    'packages.yml': 'packages: [{package: elementary-data/elementary, version: 0.16.1}]',
    'models/fct_income.sql': "{{ config(materialized='audited') }} {% nonsense %}",
  });
  expect(await cli('build')).toMatchObject({ status: 2 });

  expect(await annals('replay', 'income', JANUARY, '--logic-of', '2', '--data-of', '2')).toMatchObject({
    reproduces: 2,
  });
  expect((await annals('explain', 'income', JANUARY)).changes[0]).toMatchObject({ data: '0', logic: '2' });
  await annals('approve', 'income', JANUARY, '2', '--by', 'sales');
  expect(await approved()).toEqual(['2']);
  await annals('versions', 'income', JANUARY, '--evidence', 'audit');
  await annals('approvals', 'export');
  await annals('as-of', 'costs_snapshot', 'now');
  for (const command of ['runs', 'site', 'verify']) await annals(command);

  const doctor = await cli('doctor');
  expect(doctor.stdout).toMatch(/^error project: annals cannot build this project itself. packages.yml:1/m);
  expect(doctor.stdout).toMatch(/^ok {4}rights/m);
});
