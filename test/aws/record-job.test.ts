import { CreateBucketCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { expect, it, onTestFinished } from 'vitest';
import { synthesize } from '../support/cloud-assembly.js';
import { DBT_PROJECT, dbtBuild, ORDERS, revenueModels } from '../support/dbt-build.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { scratchFolder } from '../support/scratch-folder.js';

const Bucket = 'dbt-artifacts';
const withJob = (job: string) =>
  scratchFolder({ ...DBT_PROJECT, 'annals.yml': `${DBT_PROJECT['annals.yml']}jobs:\n  nightly: ${job}` });

describeDeployed('a deployment of a project that annals cannot parse', () => {
  it('records from a manifest in S3, and builds nothing', async () => {
    const assembly = synthesize(
      withJob(`{command: record, manifest: "s3://${Bucket}/prod/manifest.json", schedule: "rate(1 day)"}`),
    );
    onTestFinished(assembly.remove);
    const aws = await deploy(assembly);
    await aws.s3.send(new CreateBucketCommand({ Bucket }));
    const missing = await aws.fire('nightly', '2027-01-04T04:00:00Z');
    expect(missing).toMatchObject({ status: 'error', nodes: [{ name: 'revenue', error: { code: 'no_manifest' } }] });

    await aws.sql(`create schema app; ${ORDERS}`);
    const database = (await aws.sql('select current_database()::text'))[0]?.[0] ?? '';
    const { script, manifest, results } = dbtBuild(revenueModels(), { database });
    await aws.sql(script);
    await aws.s3.send(new PutObjectCommand({ Bucket, Key: 'prod/run_results.json', Body: results }));
    await aws.s3.send(new PutObjectCommand({ Bucket, Key: 'prod/manifest.json', Body: manifest }));
    const recorded = await aws.fire('nightly', '2027-01-05T04:00:00Z');
    expect(recorded).toMatchObject({ status: 'success' });
    expect(recorded.nodes.flatMap((node: { warnings: string[] }) => node.warnings)).toEqual([]);
    expect(await aws.sql('select sum(revenue)::text from analytics_history.revenue', 'reader')).toEqual([['220']]);
    expect(await aws.post({ action: 'approve', report: 'revenue', period: 'jan', version: 1 })).toMatchObject({
      status: 200,
    });
    expect(await aws.invoke({ command: 'verify' })).toMatchObject({ status: 'success' });
    await expect(aws.invoke({})).rejects.toThrow('This deployment builds no models');
  });
});

it('refuses at synth a record job without a manifest', () => {
  expect(() => synthesize(withJob('{command: record}'))).toThrow("The job nightly: Say where dbt's manifest is");
});
