import { expect, it } from 'vitest';
import { testProject } from '../support/project.js';

it('names a no-break space in a query, with its line', async () => {
  const { cli } = await testProject({ files: { 'models/m.sql': 'select 1 as id\nfrom\u00a0pg_class where true' } });
  expect((await cli('run')).output).toMatch(/models\/m.sql:2: [^\n]*\n.*no-break space/);
});
