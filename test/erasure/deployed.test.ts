import { expect, it, onTestFinished } from 'vitest';
import { type Json, synthesize } from '../support/cloud-assembly.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { snapshotOf } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';

const PROJECT = {
  'dbt_project.yml': 'name: shop',
  'annals.yml': 'reports: {members: {model: listed, key: [id]}}',
  ...snapshotOf('customers', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  'models/listed.sql': "select id, email from {{ ref('customers_snapshot') }} where dbt_valid_to is null",
};

describeDeployed('an erasure with --stack', () => {
  it('has the approvals function record each new digest, and later runs keep the people out', {
    timeout: 600_000,
  }, async () => {
    const assembly = synthesize(scratchFolder(PROJECT));
    onTestFinished(() => assembly.remove());
    const aws = await deploy(assembly);
    serveStack(aws);
    const { cli } = cliAgainst(aws.gateway.url);
    const annals = async (...argv: string[]): Promise<Json> => {
      const { status, stdout, output } = await cli(...argv, '--stack', 'Annals', '--json');
      expect(status, output).toBe(0);
      return JSON.parse(stdout);
    };
    await aws.sql(
      "create schema app; create table app.customers as select id, id || '@example.com' as email from generate_series(1, 3) as id",
    );
    await annals('build');
    await annals('approve', 'members', '1');
    await annals('erase', 'customers_snapshot', '1', '--columns', 'email', '--reason', 'asked', '--yes');
    await annals('erase', 'customers_snapshot', '2', '--delete-rows', '--reason', 'asked', '--yes');
    expect(await aws.approvalItems()).toMatchObject([{ action: 'approve' }, { action: 'erase' }, { action: 'erase' }]);

    await aws.sql('alter table app.customers add copy text; update app.customers set copy = email');
    await annals('build');
    const { rows } = await annals(
      'sql',
      'select id, approved.email, copy from analytics_history.members_approved as approved join analytics.customers_snapshot using (id) where copy is not null order by id',
    );
    const token = expect.stringMatching(/^erased-/);
    expect(rows).toEqual([
      ['1', token, token],
      ['3', '3@example.com', '3@example.com'],
    ]);
    await annals('verify');
  });
});
