import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { expect, it, onTestFinished } from 'vitest';
import { readProject } from '../../lib/cdk/read-project.js';
import { Service } from '../../lib/cdk/service.js';
import { Storage } from '../../lib/cdk/storage.js';
import { testApp } from '../support/cloud-assembly.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { cliAgainst, serveStack } from '../support/stack-services.js';

const model = (amount: string) =>
  `{{ config(materialized='table') }} select month, sum(${amount}) as amount from {{ source('app', 'sales') }} group by 1`;

describeDeployed('a tracked report, through what cdk deploy ships', () => {
  it("is explained and planned, and keeps its source's rows from the reader", async () => {
    const project = scratchFolder({
      'dbt_project.yml': 'name: shop',
      'annals.yml': 'reports: {sales: {model: totals, period: month, track: true}}',
      'models/sources.yml': 'sources: [{name: app, tables: [{name: sales}]}]',
      'models/totals.sql': model('amount'),
    });
    const { app, ...assembly } = testApp({}, { bundling: true });
    const stack = new Stack(app, 'Annals');
    new Service(stack, new Storage(stack, {}), readProject(stack, { project, vars: { factor: 4, rate: 0.5 } }), {});
    app.synth();
    onTestFinished(assembly.remove);
    const aws = await deploy(assembly);
    await aws.sql("create schema app; create table app.sales as select 1 as id, 'jan' as month, 10 as amount");
    await aws.sql('alter table app.sales add primary key (id)');
    expect(await aws.invoke({})).toMatchObject({ status: 'success', warnings: [] });
    await aws.sql('update app.sales set amount = 12');
    expect(await aws.invoke({})).toMatchObject({ status: 'success', warnings: [] });
    expect(await aws.invoke({ command: 'verify' })).toMatchObject({ status: 'success' });
    await expect(aws.sql('select id from analytics_tracked.app__sales', 'reader')).rejects.toThrow('permission denied');

    serveStack(aws);
    const { cli } = cliAgainst(aws.gateway.url);
    const json = async (...argv: string[]) => JSON.parse((await cli(...argv, '--json', '--stack', 'Annals')).stdout);
    expect(await json('explain', 'sales', 'jan')).toMatchObject({ causes: [{ input: 'app.sales', key: { id: '1' } }] });
    writeFileSync(
      join(project, 'models/totals.sql'),
      model("(amount * {{ var('factor', 1) }} * {{ var('rate', 1) }})::int"),
    );
    expect(await json('plan', '--project', project)).toMatchObject({
      reports: [{ periods: [{ changes: [{ from: '12', to: '24' }] }] }],
    });
  });
});
