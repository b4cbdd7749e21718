import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startGateway } from '../support/aws-gateway.js';
import type { Json } from '../support/cloud-assembly.js';
import { describeWithServer } from '../support/databases.js';
import { describeWithShared, SHARED } from '../support/needs.js';
import { snapshotOf } from '../support/project.js';
import { contractFile, ID, NAME, transferProject, transfersFile, twoDatabases } from '../support/transfers.js';

const SECRET = 'ada@example.com';
const RULES = [
  { id: 'few_unnamed', metric: 'nullValues', mustBe: 0, severity: 'warning' },
  { id: 'top', type: 'sql', query: 'select max(id) from {object}', mustBeGreaterThan: 0 },
];
const FILES = {
  ...snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
  ...contractFile('crm', [ID, { ...NAME, quality: RULES }]),
  ...transfersFile({ land: { from: 'people.csv', to: 'app.people', contract: 'crm' } }),
  'people.csv': `id,name\n987654321,${SECRET}\n2,\n`,
  'models/hidden.sql': "{{ config(materialized='ephemeral') }} select * from {{ ref('people_snapshot') }}",
  'models/ages.sql': "{{ config(materialized='table') }} select name::int from {{ ref('hidden') }}",
  'models/after.sql': "select * from {{ ref('ages') }}",
  'tests/none.sql': "{{ config(severity='warn') }} select * from {{ ref('people_snapshot') }}",
};

async function catalogue(env: Record<string, string>, status = 201) {
  const server = await startGateway(async () => (status ? { status } : undefined));
  onTestFinished(server.stop);
  Object.assign(env, { OPENLINEAGE_URL: `${server.url}/`, OPENLINEAGE_API_KEY: 'key' });
  const events = (): Json[] => server.calls.map(({ body }) => JSON.parse(body.toString()));
  const ending = (job: string) => events().findLast((event) => event.job.name === job);
  return { ...server, events, ending };
}

describe('lineage', () => {
  it('tells the start and the end of each node, with its tables and the verdicts on them', async () => {
    const { env, cli, name: database } = await transferProject(FILES);
    const { events, ending, calls } = await catalogue(env);
    await cli('build', '--dry-run');
    expect(calls).toEqual([]);
    await cli('build');

    const types = new Map<string, string[]>();
    for (const { run, job, eventType } of events()) {
      types.set(`${job.name} ${run.runId}`, [...(types.get(`${job.name} ${run.runId}`) ?? []), eventType]);
    }
    expect([...types].map(([key, sent]) => `${key.split(' ')[0]} ${sent}`).sort()).toEqual([
      'model.shop.after START,FAIL',
      'model.shop.ages START,FAIL',
      'snapshot.shop.people_snapshot START,COMPLETE',
      'test.shop.none START,COMPLETE',
      'transfer.shop.land START,COMPLETE',
    ]);
    expect(calls[0]).toMatchObject({ path: '/api/v1/lineage', headers: { authorization: 'Bearer key' } });

    const { inputs, outputs } = ending('transfer.shop.land');
    expect(inputs[0]).toMatchObject({ namespace: 'file', name: 'people.csv' });
    expect(inputs[0].inputFacets.dataQualityMetrics).toMatchObject({
      rowCount: 2,
      columnMetrics: { name: { nullCount: 1 } },
    });
    expect(inputs[0].inputFacets.dataQualityAssertions.assertions).toContainEqual(
      expect.objectContaining({ name: 'few_unnamed', column: 'name', success: false, severity: 'warn', actual: '1' }),
    );
    expect(outputs).toMatchObject([
      {
        name: `${database}.app.people`,
        facets: {
          schema: {
            fields: [
              { name: 'id', type: 'bigint' },
              { name: 'name', type: 'text' },
            ],
          },
        },
        outputFacets: { outputStatistics: { rowCount: 2 } },
      },
    ]);
    expect(ending('snapshot.shop.people_snapshot').inputs).toMatchObject([
      { namespace: outputs[0].namespace, name: outputs[0].name },
    ]);
    expect(ending('model.shop.ages')).toMatchObject({
      run: { facets: { errorMessage: { message: expect.stringContaining('22P02') } } },
      inputs: [{ name: `${database}.analytics.people_snapshot` }],
      outputs: [],
    });
    expect(JSON.stringify(events())).not.toMatch(/ada@|987654321/);
  });

  it("shows a gate's verdict on the source, and fails the load that it held back", async () => {
    const files = {
      ...snapshotOf('people', { unique_key: 'id', strategy: 'check', check_cols: 'all' }),
      ...contractFile('people', [ID, { ...NAME, required: true }]),
    };
    const { env, cli, sql } = await transferProject(files);
    const { ending } = await catalogue(env);
    await sql('create table app.people as select 1 as id, null::text as name');
    await cli('snapshot');
    const { eventType, inputs, outputs } = ending('snapshot.shop.people_snapshot');
    expect([eventType, outputs]).toEqual(['FAIL', []]);
    expect(inputs[0].inputFacets.dataQualityAssertions.assertions).toContainEqual(
      expect.objectContaining({
        assertion: 'required',
        column: 'name',
        success: false,
        severity: 'error',
        actual: '1',
      }),
    );
  });

  it.each([
    ['refuses', 500],
    ['hangs up', 0],
  ])('warns and goes on when the catalogue %s', async (_, status) => {
    const { env, annals } = await transferProject(FILES);
    const { calls, url } = await catalogue(env, status);
    const result = await annals('build', '--exclude', 'ages+');
    expect(result.warnings).toEqual([expect.stringContaining('6 lineage events did not reach')]);
    expect(result.warnings.join()).not.toContain(url);
    expect(calls).toHaveLength(3);
  });
});

describeWithServer('the lineage of a connection', () => {
  it('has its address and not its login', async () => {
    const out = { from: 'app.people', to: { connection: 'other', table: 'hot' } };
    const { env, sql, other, otherUrl, annals } = await twoDatabases({
      ...contractFile('out', [ID]),
      ...transfersFile({ out }),
    });
    const { ending, events } = await catalogue(env);
    await Promise.all([sql('create table app.people as select 1 as id'), other('create table hot (id integer)')]);
    await annals('transfer', 'out');
    const { host, pathname, password } = new URL(otherUrl);
    expect(ending('transfer.shop.out').outputs).toMatchObject([
      { namespace: `postgres://${host}`, name: `${pathname.slice(1)}.public.hot` },
    ]);
    expect(JSON.stringify(events())).not.toContain(password);
  });
});

describeWithShared("OpenLineage's schemas", () => {
  it('accept every event and every facet', async () => {
    const folder = join(SHARED, 'contracts/openlineage');
    const ajv = new Ajv2020({ strict: false });
    formats.default(ajv);
    const files = ['OpenLineage.json', ...readdirSync(join(folder, 'facets')).map((file) => `facets/${file}`)];
    for (const file of files) ajv.addSchema(JSON.parse(readFileSync(join(folder, file), 'utf8')));

    const { env, cli, write } = await transferProject({ ...FILES, ...contractFile('people', [ID, NAME]) });
    const { events } = await catalogue(env);
    await cli('build');
    write({ 'people.csv': 'id,name\n1,a\n1,b\n' });
    await cli('build');
    await cli('transfer', 'nope');

    const seen = new Set<string>();
    for (const event of events()) {
      expect(ajv.validate(event.schemaURL, event), ajv.errorsText()).toBe(true);
      const holders = [event.run, ...(event.inputs ?? []), ...(event.outputs ?? [])];
      for (const [name, facet] of holders.flatMap((one) =>
        Object.entries<Json>({ ...one.facets, ...one.inputFacets, ...one.outputFacets }),
      )) {
        expect(ajv.validate(facet._schemaURL, facet), `${name}: ${ajv.errorsText()}`).toBe(true);
        seen.add(name);
      }
    }
    expect([...seen].sort()).toEqual([
      'dataQualityAssertions',
      'dataQualityMetrics',
      'errorMessage',
      'outputStatistics',
      'schema',
    ]);
  });
});
