import { Stack, aws_secretsmanager as secretsmanager } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { expect, it, onTestFinished, vi } from 'vitest';
import { withEnvSecrets } from '../../lib/aws/env-secrets.js';
import { Annals } from '../../lib/cdk/index.js';
import { readProject } from '../../lib/cdk/read-project.js';
import { renderNode } from '../../lib/project/render.js';
import type { RenderHost } from '../../lib/project/rendering.js';
import { secretsOf } from '../../lib/project/secrets/secrets.js';
import { errorReply, jsonReply, startGateway } from '../support/aws-gateway.js';
import { testApp } from '../support/cloud-assembly.js';
import { scratchFolder } from '../support/scratch-folder.js';

const ARN = 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:salt-AbCdEf';

it('deploys the name of a secret variable, and reads its value from Secrets Manager', async () => {
  const { app, remove } = testApp();
  const bare = testApp();
  const gateway = await startGateway(async ({ body }) =>
    JSON.parse(body.toString()).SecretId === ARN
      ? jsonReply({ SecretString: "it's" })
      : errorReply(400, 'ResourceNotFoundException'),
  );
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    remove();
    bare.remove();
    await gateway.stop();
  });
  vi.stubEnv('PII_SALT', 'hunter2');
  vi.stubEnv('AWS_ENDPOINT_URL', gateway.url);
  const project = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'models/m.sql': `{{ config(meta={'salt': env_var('PII_SALT', 'dev') | upper, 'token': env_var('API_TOKEN') | trim}) }}
      select '{{ config.get('meta').salt | replace("'", "''") }}'`,
  });
  expect(() => new Annals(new Stack(bare.app, 'Bare'), 'History', { project })).toThrow(
    'envSecrets: { API_TOKEN: secret, PII_SALT: secret }',
  );

  const stack = new Stack(app, 'Data');
  const secret = secretsmanager.Secret.fromSecretCompleteArn(stack, 'Salt', ARN);
  new Annals(stack, 'History', { project, envSecrets: { PII_SALT: secret, API_TOKEN: secret } });
  const template = Template.fromStack(stack);
  const holders = Object.entries(template.toJSON().Resources).filter(([, one]) => JSON.stringify(one).includes(ARN));
  expect(holders.map(([id]) => id)).toEqual([
    expect.stringContaining('RunRole'),
    expect.stringContaining('ServiceRun'),
  ]);
  const parsed = readProject(stack, { project });
  expect(JSON.stringify([template.toJSON(), parsed])).not.toMatch(/hunter2/i);

  const sqlWith = async (arn: string) => {
    const secrets = secretsOf(await withEnvSecrets(parsed, { PII_SALT: arn, API_TOKEN: ARN }));
    const node = parsed.manifest.nodes['model.shop.m'];
    const host = { database: 'db', secrets, selected: [] } as unknown as RenderHost;
    return node?.kind === 'model' && secrets.reveal((await renderNode(parsed.manifest, node, host)).sql);
  };
  expect(await sqlWith(ARN)).toContain("select 'IT''S'");
  await expect(sqlWith('gone')).rejects.toThrow('PII_SALT, gone, could not be read (ResourceNotFoundException)');
});

it('knows a secret by its name, by its value or from annals.yml, and deploys other values', () => {
  const { app, remove } = testApp();
  onTestFinished(() => {
    vi.unstubAllEnvs();
    remove();
  });
  const env = { DB_PASS: 'hunter2', CRM_URL: 'postgres://me:hunter3@crm/db', CRM_LOGIN: 'hunter4', REGION: 'eu' };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const reads = Object.keys(env).map((name) => `{{ env_var('${name}') }}`);
  const project = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'annals.yml': 'env_vars: {secret: [CRM_LOGIN]}',
    'models/m.sql': `select '${reads.join('')}'`,
  });
  const stack = new Stack(app, 'Data');
  expect(() => new Annals(stack, 'History', { project })).toThrow(
    'envSecrets: { CRM_LOGIN: secret, CRM_URL: secret, DB_PASS: secret }',
  );
  const { manifest } = readProject(stack, { project });
  expect(manifest.env).toEqual({ REGION: 'eu' });
  expect(JSON.stringify(manifest)).not.toContain('hunter');
});

it('lets the functions read a secret that was imported by its name', () => {
  const { app, remove } = testApp();
  onTestFinished(remove);
  const project = scratchFolder({
    'dbt_project.yml': 'name: shop',
    'models/m.sql': "select '{{ env_var('PII_SALT') }}'",
  });
  const stackWith = (name: string) => {
    const stack = new Stack(app, name);
    const secret = secretsmanager.Secret.fromSecretNameV2(stack, 'Salt', name);
    new Annals(stack, 'History', { project, envSecrets: { PII_SALT: secret } });
    return stack;
  };
  expect(JSON.stringify(Template.fromStack(stackWith('salt')).findResources('AWS::IAM::Policy'))).toContain(
    ':secret:salt-??????"',
  );
  expect(() => stackWith('pii-secret')).toThrow('fromSecretCompleteArn');
});
