import { randomUUID } from 'node:crypto';
import { CreateDatabaseCommand, CreateTableCommand, GetTablesCommand, GlueClient } from '@aws-sdk/client-glue';
import { expect, it, onTestFinished, vi } from 'vitest';
import { updateCatalogue } from '../../../lib/aws/glue-catalogue.js';
import { peopleProject, testS3Archive } from '../../support/archives.js';
import { clientConfig, describeWithMoto, MOTO_URL } from '../../support/aws.js';
import { errorReply, forward, startGateway } from '../../support/aws-gateway.js';

describeWithMoto('the Glue catalogue', () => {
  it('follows the shape of history, and is left alone otherwise', { timeout: 300_000 }, async () => {
    const gateway = await startGateway((call) => forward(call, MOTO_URL ?? ''));
    vi.stubEnv('AWS_ENDPOINT_URL_GLUE', gateway.url);
    onTestFinished(async () => {
      vi.unstubAllEnvs();
      await gateway.stop();
    });
    const { archive, Bucket } = await testS3Archive();
    const project = await peopleProject({ stores: { archive } });
    const glue = new GlueClient(clientConfig());
    const DatabaseName = `annals_${randomUUID().slice(0, 8)}`;
    await glue.send(new CreateDatabaseCommand({ DatabaseInput: { Name: DatabaseName } }));
    await glue.send(new CreateTableCommand({ DatabaseName, TableInput: { Name: 'theirs' } }));
    const tables = async () => {
      const { TableList = [] } = await glue.send(new GetTablesCommand({ DatabaseName }));
      return Object.fromEntries(TableList.map((table) => [table.Name, table]));
    };
    /** The writes that an update sends. */
    const update = async () => {
      await updateCatalogue(project.database, { project: 'shop', targetSchema: 'analytics' }, DatabaseName);
      const operations = gateway.calls.splice(0).map(({ headers }) => `${headers['x-amz-target']}`.split('.')[1]);
      return operations.filter((operation) => operation !== 'GetTables');
    };

    expect(await update()).toEqual(Array(6).fill('CreateTable'));
    const { people_snapshot: view, people_snapshot_opened: opened } = await tables();
    expect(opened.StorageDescriptor.Columns.slice(0, 3)).toMatchObject([
      { Name: 'email', Type: 'string' },
      { Name: 'city', Type: 'string' },
      { Name: 'visits', Type: 'int' },
    ]);
    expect(await archive.list(opened.StorageDescriptor.Location.replace(`s3://${Bucket}/annals/`, ''))).toHaveLength(2);
    expect([opened.PartitionKeys, view.PartitionKeys]).toEqual([[], []]);
    expect(view).toMatchObject({ TableType: 'VIRTUAL_VIEW', Parameters: { presto_view: 'true' } });
    expect(JSON.parse(atob(/^\/\* Presto View: (.*) \*\/$/.exec(view.ViewOriginalText)?.[1] ?? ''))).toMatchObject({
      schema: DatabaseName,
      originalSql: expect.stringContaining('from "people_snapshot_exact"'),
      columns: expect.arrayContaining([{ name: 'dbt_valid_to', type: 'timestamp' }]),
    });

    await project.build('update app.people set visits = 9');
    expect(await update()).toEqual([]);

    // A refusal is no error, and the next update makes up for it.
    await project.build('alter table app.people alter visits type bigint');
    gateway.intercept(async (call, pass) =>
      call.body.includes('TableInput') ? errorReply(400, 'AccessDeniedException') : pass(),
    );
    expect(await update()).toEqual(['UpdateTable']);
    gateway.intercept(undefined);
    expect(await update()).toEqual(Array(5).fill('UpdateTable'));
    expect((await tables()).people_snapshot.StorageDescriptor.Columns[2]).toMatchObject({ Type: 'bigint' });

    // A name that someone else has stays theirs.
    await project.sql(`update annals.tables set name = 'theirs'`);
    await update();
    const after = await tables();
    expect(Object.keys(after).sort()).toEqual(
      ['', '_closed', '_entries', '_exact', '_opened', '_superseded'].map((suffix) => `theirs${suffix}`),
    );
    expect(after.theirs.TableType).toBeUndefined();
  });
});
