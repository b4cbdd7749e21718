import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

const MODEL = `{{ config(materialized='table') }}
  {% if execute %}{% do run_query("create temp table scratch as select '{{ salt }}'::text as n" | replace('{{ salt }}', env_var('PII_SALT'))) %}{% endif %}
  select md5(n) as n from scratch`;

it('leaves no temporary rows in the ledger, and prints no secret that one holds', async () => {
  const files = { 'models/a.sql': MODEL, 'models/b.sql': MODEL };
  const project = await testProject({ files, env: { PII_SALT: 'pepper' } });
  for (const argv of [['compile'], ['build', '--dry-run'], ['build']]) {
    const { status, output } = await project.cli(...argv);
    expect(status, output).toBe(0);
    expect(output).not.toContain('pepper');
    expect(await project.sql('select count(*) from annals.temporary_objects')).toEqual([['0']]);
  }
  expect(await project.sql("select n = md5('pepper') from analytics.b")).toEqual([['true']]);
});

it("keeps a disposable target's temporary tables in its own ledger", async () => {
  const files = { 'models/a.sql': MODEL, 'annals.yml': 'disposable: [default]' };
  const project = await testProject({ files, env: { PII_SALT: 'pepper' } });
  await project.annals('build');
  expect(await project.sql("select count(*), to_regnamespace('annals') from analytics.a")).toEqual([['1', null]]);
});
