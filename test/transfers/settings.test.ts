import { describe, expect, it } from 'vitest';
import { loadProject } from '../../lib/project/load-project.js';
import { dataFiles, parseManifest } from '../../lib/project/parse-manifest.js';
import { selectNodes } from '../../lib/project/selection/selection.js';
import { scheduleNodes } from '../../lib/run/order.js';
import { type Files, snapshotOf } from '../support/project.js';
import { scratchFolder } from '../support/scratch-folder.js';
import { transfersFile } from '../support/transfers.js';

async function load(files: Files) {
  const root = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'models/features.sql': "select * from {{ ref('people_snapshot') }}",
    ...snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
    ...(files as Record<string, string>),
  });
  return (await loadProject(root, { env: { OTHER_URL: 'postgres://me:hunter2@db/x' } })).manifest;
}

const OUT = { from: 'features', to: { connection: 'other', table: 'Serving."Hot one"' } };
const IN = { from: { connection: 'other', table: 'people' }, to: 'app.people' };

describe('transfers in annals.yml', () => {
  it('puts an inward transfer before the snapshots of its source, and an outward one after its model', async () => {
    const manifest = parseManifest(await load(transfersFile({ features: OUT, land: IN })));
    const order = (...select: string[]) =>
      scheduleNodes(manifest, selectNodes(manifest, { select, exclude: [] }).ids, 'build').map(({ node }) => node.id);
    expect(order()).toEqual([
      'transfer.shop.land',
      'snapshot.shop.people_snapshot',
      'model.shop.features',
      'transfer.shop.features',
    ]);
    expect(order('+people_snapshot')).toEqual(['transfer.shop.land', 'snapshot.shop.people_snapshot']);
    expect(manifest.nodes['transfer.shop.features']).toMatchObject({
      contract: 'features',
      deleteStale: false,
      to: { relation: { schema: 'serving', name: 'Hot one' } },
    });
    expect(JSON.stringify(manifest)).not.toContain('hunter2');
  });

  it.each(["ref('features')", "{{ ref('features') }}", 'analytics.features'])('finds the model %s', async (from) => {
    const { nodes } = await load(transfersFile({ out: { ...OUT, from } }));
    expect(nodes['transfer.shop.out']?.dependsOn).toEqual(['model.shop.features']);
  });

  it('deploys local files, and not those in S3', async () => {
    const manifest = await load(
      transfersFile({ land: { ...IN, from: 'in/a.csv', allow: { from: ['s3://drop/b.csv', 'in/c.csv'] } } }),
    );
    expect(dataFiles(manifest)).toEqual(['in/a.csv', 'in/c.csv']);
  });

  it.each([
    [{ ...OUT, from: 'featurez' }, 'Did you mean features?'],
    [{ ...OUT, to: { connection: 'othr', table: 't' } }, 'unknown connection othr. Did you mean other?'],
    [{ ...OUT, to: { connection: 'constructor', table: 't' } }, 'unknown connection constructor'],
    [{ ...OUT, to: { connection: 'other', table: 'a.b; drop table c' } }, 'schema.table'],
    [{ ...OUT, to: { connection: 'dynamo', table: 'hot' }, upsert: 'select 1' }, 'runs no SQL'],
    [{ ...OUT, collect: 'missing.sql' }, 'no file inside the project'],
    [{ ...OUT, collect: 'select 1; select 2' }, 'one query'],
    [{ ...OUT, collect: "select * from {{ ref('features') }}" }, 'has Jinja'],
    [{ ...OUT, delete: 'delete from {to}', delete_stale: false }, 'Keep one'],
    [{ ...OUT, delete_stal: true }, 'Did you mean delete_stale?'],
    [{ ...IN, to: 'people_snapshot' }, 'would write over the snapshot people_snapshot'],
    [{ ...IN, allow: { to: 'analytics.features' } }, 'would write over the model features'],
    [{ ...IN, to: 'annals.runs' }, 'reserved for the ledger'],
    [{ ...IN, to: 'raw' }, 'needs a schema'],
    [{ ...IN, from: '../elsewhere.csv' }, 'inside the project folder'],
    [{ ...IN, from: { connection: 'dynamo', table: 'hot' } }, 'cannot read from DynamoDB'],
    [{ ...IN, from: 'features' }, 'cycle'],
  ])('refuses %j', async (transfer, words) => {
    const failure = await load(transfersFile({ t: transfer })).catch((error) => error);
    expect(failure.message).toMatch(/^\S+\.(yml|sql)(:\d+)?: /);
    expect(failure.message).toContain(words);
  });

  it.each([
    '{url: "postgres://me:hunter2@db/x"}',
    '{url_env: "postgres://me:hunter2@db/x"}',
    '"postgres://me:hunter2@db/x"',
  ])('refuses the URL in %s without repeating it', async (connection) => {
    const failure = await load({ 'annals.yml': `connections: {hot: ${connection}}` }).catch((error) => error);
    expect(failure.message).toContain('connections.hot');
    expect(failure.message).not.toContain('hunter2');
  });

  it.each([
    [{ command: 'transfer', id: 'ot' }, 'Did you mean out?'],
    [{ id: 'out' }, 'command: transfer'],
    [{ command: 'transfer', id: 'out', to: 'elsewhere' }, 'does not list elsewhere'],
    [{ command: 'transfer', id: 'out', select: 'features' }, 'select'],
  ])('refuses the job %j', async (job, words) => {
    await expect(load(transfersFile({ out: OUT }, { jobs: { hot: job } }))).rejects.toThrow(words);
  });
});
