import { expect, it } from 'vitest';
import { describeWithServer } from '../support/databases.js';
import { contractFile, ID, transfersFile, twoDatabases } from '../support/transfers.js';

describeWithServer('with a profile of several targets', () => {
  it('sends rows outward only under the targets that the transfer names', async () => {
    const hot = { from: 'app.t', to: { connection: 'other', table: 'public.t' } };
    const { cli, annals, attempt, write, sql, other } = await twoDatabases({
      'dbt_project.yml': 'name: shop\nprofile: shop',
      'profiles.yml':
        'shop: {target: dev, outputs: {dev: {type: postgres, schema: dev}, prod: {type: postgres, schema: analytics}}}',
      ...contractFile('hot', [ID]),
      ...transfersFile({ hot }),
    });
    await sql('create table app.t as select 1 as id');
    await other('create table t (id int primary key)');
    expect(await cli('build')).toMatchObject({ status: 1, output: expect.stringContaining('targets: [prod]') });

    write(transfersFile({ hot: { ...hot, targets: 'prod' } }));
    expect((await annals('build')).nodes).toMatchObject([{ status: 'skipped' }]);
    expect(await attempt('hot')).toMatchObject({ error: { code: 'other_target' } });
    expect(await other('select * from t')).toEqual([]);
    await annals('build', '--target', 'prod');
    expect(await other('select * from t')).toEqual([['1']]);
  });
});
