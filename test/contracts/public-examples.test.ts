import { readdirSync, readFileSync } from 'node:fs';
import { Ajv2019 } from 'ajv/dist/2019.js';
import addFormats from 'ajv-formats';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { validateOdcs } from '../../lib/contracts/read/validate-odcs.js';
import { readText } from '../support/contracts.js';
import { describeWithShared, SHARED } from '../support/needs.js';
import { testProject } from '../support/project.js';

const FOLDER = `${SHARED}/contracts`;
const text = (file: string) => readFileSync(`${FOLDER}/${file}`, 'utf8');
const table = (file: string) =>
  text(file)
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split('\t'));

function publicSchema() {
  const schema = JSON.parse(text('odcs/odcs-json-schema-v3.1.0.json'));
  const ajv = new Ajv2019({ strict: false });
  addFormats(ajv);
  return { schema, isValid: ajv.compile(schema) };
}

/** Every value under a key of this name, at any depth. */
function collect(value, key: string) {
  if (typeof value !== 'object' || value === null) return [];
  return [...(key in value ? [value[key]] : []), ...Object.values(value).flatMap((inner) => collect(inner, key))];
}

function containers(value) {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(containers)] : [];
}

const oursAccepts = (document) => validateOdcs(document).length === 0;

describeWithShared("the standards' examples", () => {
  it('gives each ODCS file its verdict, with an error at its place and line', () => {
    const rows = table('odcs/validation.tsv');
    expect(rows).toHaveLength(46);
    for (const [file, expected, path] of rows) {
      const errors = readText(text(`odcs/${file}`)).findings.filter(({ severity }) => severity === 'error');
      expect(errors.length === 0 ? 'valid' : 'invalid', file).toBe(expected);
      if (expected === 'valid') continue;
      expect(
        errors.some((error) => error.path.startsWith(path) && error.line > 0),
        file,
      ).toBe(true);
      expect(errors.length, file).toBeLessThan(3);
    }
  });

  it('agrees with the public JSON schema on mutations of the valid files', () => {
    const { schema, isValid } = publicSchema();
    const keys = [...new Set(collect(schema, 'properties').flatMap(Object.keys))];
    const odd = [
      null,
      true,
      0,
      -1,
      1.5,
      '',
      'a b',
      'a.b',
      'a.b.c',
      '2026-02-30',
      '2026-02-03',
      '2026-02-03T04:05:06Z',
      's3://b/{k}',
    ];
    const shapes = [[], {}, ['a'], ['a', 'a'], ['a.b'], [1, 2], [1, 1], [1], [{}], { name: 'x' }, [{ name: 'x' }]];
    const examples = readdirSync(`${FOLDER}/odcs/valid`)
      .filter((file) => !file.includes('adventureworks'))
      .map((file) => parse(text(`odcs/valid/${file}`)));
    const value = fc.oneof(
      fc.constantFrom(...odd),
      fc.constantFrom(...shapes),
      fc.constantFrom(...collect(schema, 'enum').flat()),
    );
    const mutation = fc.tuple(
      fc.nat(),
      fc.nat(),
      fc.constantFrom('drop', 'set', 'set', 'add'),
      fc.constantFrom(...keys),
      value,
    );
    const verdicts = { true: 0, false: 0 };
    fc.assert(
      fc.property(fc.constantFrom(...examples), mutation, (example, [place, member, action, newKey, given]) => {
        const document = structuredClone(example);
        const all = containers(document);
        const owner = all[place % all.length];
        const key = Object.keys(owner)[member % Object.keys(owner).length] ?? 0;
        if (action === 'drop') Array.isArray(owner) ? owner.splice(Number(key), 1) : delete owner[key];
        else owner[action === 'add' && !Array.isArray(owner) ? newKey : key] = given;
        verdicts[String(isValid(document))]++;
        expect(oursAccepts(document), `${action} ${key} ${newKey} in ${JSON.stringify(owner).slice(0, 300)}`).toBe(
          isValid(document),
        );
      }),
      { seed: 8, numRuns: 800, endOnFailure: true },
    );
    expect(Math.min(verdicts.true, verdicts.false)).toBeGreaterThan(100);
  });

  it('agrees with it on the keys of every type of server and the options of every logical type', () => {
    const { schema, isValid } = publicSchema();
    const head = { apiVersion: 'v3.1.0', kind: 'DataContract', id: 'a', version: '1', status: 'active' };
    const sample = (key: string) => (key === 'port' ? 1 : 'sftp://a');
    const everyKey = Object.keys(schema.$defs.ServerSource.CustomServer.properties);
    const servers = schema.$defs.Server.allOf.flatMap((branch) => {
      const { required = [] } = schema.$defs.ServerSource[branch.then.$ref.split('/').at(-1)];
      const sets = everyKey.map((key) =>
        required.includes(key) ? required.filter((own) => own !== key) : [...required, key],
      );
      return sets.map((set) => ({
        servers: [
          {
            server: 's',
            type: branch.if.properties.type.const,
            ...Object.fromEntries(set.map((key) => [key, sample(key)])),
          },
        ],
      }));
    });
    const options = new Set(collect(schema, 'logicalTypeOptions').flatMap((one) => Object.keys(one.properties ?? {})));
    const properties = [undefined, ...schema.$defs.SchemaBaseProperty.properties.logicalType.enum].flatMap(
      (logicalType) =>
        [
          { items: {} },
          { properties: [] },
          ...[...options].flatMap((key) =>
            ['i8', 0, 1.5, true, ['a']].map((given) => ({ logicalTypeOptions: { [key]: given } })),
          ),
        ].map((rest) => ({ schema: [{ name: 't', properties: [{ name: 'c', logicalType, ...rest }] }] })),
    );
    const documents = [...servers, ...properties].map((part) => ({ ...head, ...part }));
    expect(documents.filter((document) => oursAccepts(document) !== isValid(document))).toEqual([]);
  });

  it('gives each PostgreSQL fixture its verdict, before and after an import', async () => {
    const project = await testProject();
    const { isValid } = publicSchema();
    const blocked = [];
    for (const [contract, data, , expected] of table('postgres/expected.tsv')) {
      await project.sql(`drop table if exists my_table, "My_Table2"; ${text(`postgres/${data}`)}`);
      const { yaml } = await project.annals('contract', 'import', `${FOLDER}/postgres/${contract}`);
      expect(isValid(parse(yaml)), contract).toBe(true);
      project.write({ 'imported.yaml': yaml });
      const { status, stdout } = await project.cli(
        'contract',
        'test',
        `${FOLDER}/postgres/${contract}`,
        'imported.yaml',
        '--json',
      );
      const [original, imported] = JSON.parse(stdout).contracts.map(({ rules }) =>
        rules
          .filter(({ outcome }) => outcome !== 'pass')
          .map(({ outcome, check, value }) => `${outcome} ${check} ${value?.slice(0, 4) ?? ''}`.trim()),
      );
      expect(status === 0 ? 'pass' : 'fail', `${contract} on ${data}`).toBe(expected);
      expect(imported.length).toBe(original.length);
      blocked.push(original.map((line) => line.replace(/freshness.*/, 'freshness')));
    }
    expect(blocked).toEqual([
      [],
      [],
      ['fail freshness'],
      [],
      ['warn type time'],
      ['warn type time', 'fail freshness'],
      [],
      ['fail sql 87.4', 'fail sql 7282', 'fail rowCount 9'],
      [expect.stringMatching(/^fail sql 87\.[12]/), 'fail sql 7282'],
      ['fail table', 'error required', 'error pattern', 'error unique', 'error minimum'],
    ]);
  });

  it('imports the Data Contract Specification to valid ODCS that means the same, and says what it drops', async () => {
    const project = await testProject();
    const { isValid } = publicSchema();
    for (const file of readdirSync(`${FOLDER}/dcs`).filter((name) => name.endsWith('.yaml'))) {
      const { yaml } = await project.annals('contract', 'import', `${FOLDER}/dcs/${file}`);
      expect(isValid(parse(yaml)), file).toBe(true);
      expect(readText(yaml).contract?.objects).toEqual(readText(text(`dcs/${file}`)).contract.objects);
    }
    const { yaml, notes } = await project.annals('contract', 'import', `${FOLDER}/dcs/orders-latest.datacontract.yaml`);
    const { schema, ...top } = parse(yaml);
    expect(top).toMatchObject({
      name: 'Orders Latest',
      team: { name: 'Checkout Team' },
      price: { priceAmount: 5000, priceCurrency: 'USD', priceUnit: 'month' },
      customProperties: [{ property: 'billing' }, { property: 'noticePeriod', value: 'P3M' }],
    });
    expect(top.slaProperties[0]).toMatchObject({
      property: 'freshness',
      value: '25h',
      element: 'orders.order_timestamp',
    });
    expect(schema[0].quality.at(-1)).toMatchObject({ id: 'latency', type: 'sql', mustBeLessOrEqualTo: 90000 });
    expect(schema[1].properties).toMatchObject([
      { name: 'line_item_id', primaryKeyPosition: 2 },
      { primaryKeyPosition: 1, logicalTypeOptions: { format: 'uuid' }, relationships: [{ to: 'orders.order_id' }] },
      { logicalTypeOptions: { pattern: '^[A-Za-z0-9]{8,14}$' } },
    ]);
    expect(notes.join('\n')).toMatch(/policies[\s\S]*lineage[\s\S]*support, backup/);
  });
});
