import { aws_apigatewayv2 as http, aws_rds as rds, Stack, aws_secretsmanager as secrets } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { WebConsole } from '../../lib/cdk/console/console.js';
import type { ConsoleProps } from '../../lib/cdk/console/props.js';
import { signInVariables } from '../../lib/cdk/console/sign-in.js';
import { Annals } from '../../lib/cdk/index.js';
import { addStacks } from '../../lib/cdk/stacks.js';
import { Storage } from '../../lib/cdk/storage.js';
import { ACCOUNT, type Cloud, type Json, resolveAssembly, testApp } from '../support/cloud-assembly.js';

const arnOf = (name: string) => `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:${name}-AbCdEf`;
const secretOf = (stack: Stack, name: string) => secrets.Secret.fromSecretCompleteArn(stack, name, arnOf(name));
const ownCluster = (stack: Stack) => ({
  cluster: rds.DatabaseCluster.fromDatabaseClusterAttributes(stack, 'Theirs', { clusterIdentifier: 'theirs' }),
  secret: secretOf(stack, 'writer'),
  database: 'warehouse',
});
const OIDC = { issuer: 'https://login.example.com', clientId: 'annals' };

const functionOf = (cloud: Cloud, name: string) =>
  cloud.ofType('Lambda::Function').find(({ id }) => id.includes(name)) ?? expect.unreachable();

/** What a function's role may use with the actions of one service. */
const resourcesOf = (cloud: Cloud, name: string, service: string) =>
  cloud
    .statementsOf(functionOf(cloud, name).properties.Role)
    .flatMap(({ Action, Resource }) => ([Action].flat().some((one) => one.startsWith(service)) ? Resource : []));

describe('the app of cdk.json with -c console=true', () => {
  const { app, folder, remove } = testApp({ console: 'true', '@aws-cdk/core:validateAgainstDefaultRules': true });
  afterAll(remove);
  const stacks = addStacks(app);
  app.synth();
  const cloud = resolveAssembly({ folder }, 'test', { ApiEndpoint: 'https://api.invalid' });
  const only = (type: string) => {
    expect(cloud.ofType(type)).toHaveLength(1);
    return cloud.ofType(type)[0]?.properties;
  };

  it('has no cycle, and is clean under cdk-nag', () => {
    expect(() => Template.fromStack(stacks.stateless, { skipCyclicalDependenciesCheck: false })).not.toThrow();
    expect(new AwsSolutionsChecks(app).validateScope(app).violations).toEqual([]);
  });

  it('retains the people, under ids that must not change', () => {
    const resources = Object.entries<Json>(Template.fromStack(stacks.stateful).toJSON().Resources);
    const ofCognito = resources.filter(([, { Type }]) => Type.includes('Cognito'));
    expect(ofCognito.map(([id, { DeletionPolicy }]) => `${id} ${DeletionPolicy}`)).toMatchInlineSnapshot(`
      [
        "StorageUsers59A61EEB RetainExceptOnCreate",
        "StorageUsersApprovers521D3EAA RetainExceptOnCreate",
      ]
    `);
  });

  it('offers passwords with a second factor, and lets nobody register or change their address', () => {
    expect(only('Cognito::UserPool')).toMatchObject({
      AdminCreateUserConfig: { AllowAdminCreateUserOnly: true },
      Schema: [{ Name: 'email', Mutable: false }],
      MfaConfiguration: 'ON',
    });
    expect(only('Cognito::UserPoolClient')).toMatchObject({
      ExplicitAuthFlows: ['ALLOW_USER_PASSWORD_AUTH', 'ALLOW_REFRESH_TOKEN_AUTH'],
      AllowedOAuthFlows: ['code'],
      AllowedOAuthScopes: ['openid', 'email'],
      CallbackURLs: ['https://api.invalid/sign-in/callback'],
    });
  });

  it('signs people in at the pool, as a public client', () => {
    const { Variables } = functionOf(cloud, 'ConsoleFunction').properties.Environment;
    expect(Variables).toMatchObject({
      ANNALS_CONSOLE_ISSUER: `${cloud.ofType('Cognito::UserPool')[0]?.ref}.ProviderURL`,
      ANNALS_CONSOLE_CLIENT_ID: cloud.ofType('Cognito::UserPoolClient')[0]?.ref,
      ANNALS_CONSOLE_GROUPS_CLAIM: 'cognito:groups',
      ANNALS_CONSOLE_VIEWERS: '*',
      ANNALS_CONSOLE_APPROVERS: `group:${only('Cognito::UserPoolGroup').GroupName}`,
    });
    expect(Variables).not.toHaveProperty('ANNALS_CONSOLE_CLIENT_SECRET_ARN');
    expect(only('Cognito::UserPoolClient').GenerateSecret).toBeFalsy();
  });

  it('lets the console read with its own login, and ask one function to decide', () => {
    const { properties } = functionOf(cloud, 'ConsoleFunction');
    const actions = cloud.statementsOf(properties.Role).flatMap(({ Action }) => Action);
    expect(actions.filter((action) => !/^(logs|rds-data):/.test(action)).sort()).toEqual([
      'kms:Decrypt',
      'lambda:InvokeFunction',
      'secretsmanager:GetSecretValue',
      'secretsmanager:GetSecretValue',
    ]);
    expect(resourcesOf(cloud, 'ConsoleFunction', 'secretsmanager')).toEqual([
      cloud.outputs.ConsoleSecretArn,
      expect.stringContaining('/console-key-'),
    ]);
    expect(cloud.outputs.ConsoleSecretArn).toMatch(/secret:annals\/\w{10}\/console-\w{6}$/);
    expect(properties.VpcConfig).toBeUndefined();

    const decisions = functionOf(cloud, 'ConsoleApprovals').arn;
    const invokers = cloud
      .ofType('IAM::Role')
      .filter(({ arn }) => JSON.stringify(cloud.statementsOf(arn)).includes(decisions));
    expect(invokers.map(({ arn }) => arn)).toEqual([properties.Role]);
    expect(resourcesOf(cloud, 'ConsoleFunction', 'lambda')).toEqual([decisions]);
    expect(resourcesOf(cloud, 'ServiceRun', 'secretsmanager')).toEqual([cloud.outputs.SecretArn]);
  });

  it('throttles, and logs nothing that names a page or a person', () => {
    const { DefaultRouteSettings, AccessLogSettings } = only('ApiGatewayV2::Stage');
    expect(DefaultRouteSettings).toEqual({ ThrottlingRateLimit: 20, ThrottlingBurstLimit: 40 });
    expect(AccessLogSettings.Format).toContain('$context.requestId');
    expect(AccessLogSettings.Format).not.toMatch(/path|identity|message/i);
    expect(only('ApiGatewayV2::Integration').PayloadFormatVersion).toBe('2.0');
  });

  it('tells every function that notifies where the console is', () => {
    const told = cloud
      .ofType('Lambda::Function')
      .filter(({ properties }) => properties.Environment?.Variables.ANNALS_CONSOLE_URL === cloud.outputs.ConsoleUrl);
    expect(told.map(({ id }) => id.slice(7, -8))).toEqual(
      expect.arrayContaining(['Run', 'Approvals', 'SignedApprovals', 'ConsoleApprovals']),
    );
  });
});

it("takes a company's own issuer, cluster and domain", () => {
  const { app, folder, remove } = testApp();
  onTestFinished(remove);
  const stack = new Stack(app, 'Data');
  const domainName = http.DomainName.fromDomainNameAttributes(stack, 'Domain', {
    name: 'close.example.com',
    regionalDomainName: 'regional.invalid',
    regionalHostedZoneId: 'zone',
  });
  const oidc = { ...OIDC, clientSecret: secretOf(stack, 'client'), scopes: ['email', 'groups'] };
  const approvers = ['group:finance', 'ana@example.com'];
  const history = new Annals(stack, 'History', {
    project: 'examples/shop',
    ...ownCluster(stack),
    console: { oidc, approvers, domainName, secret: secretOf(stack, 'reader') },
  });
  app.synth();
  const cloud = resolveAssembly({ folder }, 'test');

  expect(history).toMatchObject({ consoleUrl: 'https://close.example.com', userPool: undefined });
  expect(cloud.outputs.HistoryConsoleCallbackUrl).toBe('https://close.example.com/sign-in/callback');
  expect(cloud.resources.filter(({ type }) => type.includes('Cognito'))).toEqual([]);
  expect(cloud.ofType('ApiGatewayV2::Api')[0]?.properties.DisableExecuteApiEndpoint).toBe(true);
  const variables = functionOf(cloud, 'ConsoleFunction').properties.Environment.Variables;
  expect(variables).toMatchObject({
    ANNALS_CONSOLE_APPROVERS: 'group:finance,ana@example.com',
    ANNALS_CONSOLE_SCOPES: 'email,groups',
    ANNALS_CONSOLE_CLIENT_SECRET_ARN: arnOf('client'),
  });
  expect(variables).not.toHaveProperty('ANNALS_CONSOLE_VIEWERS');
  expect(resourcesOf(cloud, 'ConsoleFunction', 'secretsmanager')).toEqual([
    arnOf('reader'),
    expect.stringContaining('/console-key-'),
    arnOf('client'),
  ]);
  expect(new AwsSolutionsChecks(app).validateScope(stack).violations).toEqual([]);
});

it.each<[string, boolean, (stack: Stack) => Json]>([
  ['needs secret', true, () => ({})],
  [
    'login of runs',
    true,
    (stack) => ({ secret: secrets.Secret.fromSecretCompleteArn(stack, 'Same', arnOf('writer')) }),
  ],
  ['whole ARN', true, (stack) => ({ secret: secrets.Secret.fromSecretNameV2(stack, 'Named', 'reader') })],
  ['goes with an existing cluster', false, (stack) => ({ secret: secretOf(stack, 'reader') })],
  ['not its value', false, () => ({ oidc: { ...OIDC, clientSecret: 'hunter2' } })],
  ['console.oidc.issuer must start with https', false, () => ({ oidc: { ...OIDC, issuer: 'http://example.com' } })],
  ['console.oidc.clientId is not set', false, () => ({ oidc: { issuer: OIDC.issuer } })],
  ['console.viewers has "@example.com"', false, () => ({ viewers: ['@example.com'] })],
  ['too long', false, () => ({ viewers: Array.from({ length: 200 }, (_, n) => `person${n}@example.com`) })],
])('refuses a console at synth: %s', (words, isOwn, propsOf) => {
  const { app, remove } = testApp();
  onTestFinished(remove);
  const stack = new Stack(app, 'Data');
  const props: ConsoleProps = propsOf(stack);
  const storage = new Storage(stack, { ...(isOwn && ownCluster(stack)), console: props });
  expect(() => signInVariables(new WebConsole(stack, storage, props), storage, props, 'https://a.invalid')).toThrow(
    words,
  );
});
