import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { addStacks } from '../../lib/cdk/stacks.js';
import { REGION } from './aws.js';

export const ACCOUNT = '123456789012';
export const STACK_ID = `arn:aws:cloudformation:${REGION}:${ACCOUNT}:stack/Annals/1`;

// biome-ignore lint/suspicious/noExplicitAny: a template's shape is what the tests are there to check
export type Json = any;

export interface Assembly {
  readonly folder: string;
  remove(): void;
}

/** An app with the context of cdk.json, less the slow validator, and a folder of its own. */
export function testApp(context: Record<string, unknown> = {}, { bundling = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'annals-assembly-'));
  const app = new App({
    outdir: folder,
    context: {
      ...JSON.parse(readFileSync('cdk.json', 'utf8')).context,
      '@aws-cdk/core:validateAgainstDefaultRules': false,
      ...(bundling ? {} : { 'aws:cdk:bundling-stacks': [] }),
      ...context,
    },
  });
  return { app, folder, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

/** The app of cdk.json with its bundles. It takes seconds, and can be deployed many times. */
export function synthesize(project: string, context: Record<string, unknown> = {}): Assembly {
  const { app, ...assembly } = testApp({ project, ...context }, { bundling: true });
  addStacks(app);
  app.synth();
  return assembly;
}

export interface Resource {
  readonly id: string;
  readonly type: string;
  /** With every reference filled in. */
  readonly properties: Json;
  /** What `Ref` gives. */
  readonly ref: string;
  readonly arn: string;
}

/**
 * The assembly's resources and outputs as CloudFormation would name them. `suffix` keeps deployments apart.
 * `attributes` gives the values of some by name, such as the `ApiEndpoint` of a stand-in, and by a type what its `Ref` is.
 */
export function resolveAssembly(
  { folder }: Pick<Assembly, 'folder'>,
  suffix: string,
  attributes: Record<string, string> = {},
) {
  const templates = readdirSync(folder)
    .filter((file) => file.endsWith('.template.json'))
    .map((file) => JSON.parse(readFileSync(join(folder, file), 'utf8')));
  const declared: Json = Object.assign({}, ...templates.map(({ Resources }) => Resources));
  const outputs: [string, Json][] = templates.flatMap(({ Outputs = {} }) => Object.entries(Outputs));
  const pseudo: Json = {
    'AWS::Partition': 'aws',
    'AWS::Region': REGION,
    'AWS::AccountId': ACCOUNT,
    'AWS::StackId': STACK_ID,
    'AWS::URLSuffix': 'invalid',
  };

  function identify(id: string): { ref: string; arn: string } {
    const { Type, Properties = {} } = declared[id];
    const name = `${id.slice(0, 40)}-${suffix}`;
    const arnIn = (service: string, resource: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;
    const named = (ref: string, service: string, kind: string) => ({ ref, arn: arnIn(service, kind + ref) });
    const byArn = (arn: string) => ({ ref: arn, arn });
    if (attributes[Type]) return byArn(attributes[Type]);
    switch (Type) {
      case 'AWS::S3::Bucket':
        return { ref: name.toLowerCase(), arn: `arn:aws:s3:::${name.toLowerCase()}` };
      case 'AWS::DynamoDB::Table':
        return named(name, 'dynamodb', 'table/');
      case 'AWS::Lambda::Function':
        return named(name, 'lambda', 'function:');
      case 'AWS::RDS::DBCluster':
        return named(Properties.DBClusterIdentifier, 'rds', 'cluster:');
      case 'AWS::Cognito::UserPool':
        return named(name, 'cognito-idp', 'userpool/');
      case 'AWS::KMS::Key':
        return named(name, 'kms', 'key/');
      case 'AWS::IAM::Role':
        return { ref: name, arn: `arn:aws:iam::${ACCOUNT}:role/${name}` };
      case 'AWS::SQS::Queue':
        return { ref: `https://sqs.invalid/${ACCOUNT}/${name}`, arn: arnIn('sqs', name) };
      case 'AWS::SNS::Topic':
        return byArn(arnIn('sns', name));
      case 'AWS::SecretsManager::Secret':
        return byArn(arnIn('secretsmanager', `secret:${Properties.Name}-AbCdEf`));
      case 'AWS::SecretsManager::SecretTargetAttachment':
        return byArn(resolve(Properties.SecretId));
      case 'AWS::StepFunctions::StateMachine':
        return byArn(arnIn('states', `stateMachine:${Properties.StateMachineName}`));
      default:
        return named(name, Type.split('::')[1].toLowerCase(), '');
    }
  }

  function resolve(value: Json): Json {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return pseudo[value.Ref] ?? identify(value.Ref).ref;
    if (value['Fn::Join']) return resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
    if (value['Fn::GetAtt']) {
      const [id, attribute] = value['Fn::GetAtt'];
      if (attributes[attribute]) return attributes[attribute];
      if (attribute === 'FunctionUrl') return `https://${suffix}.lambda-url.invalid/`;
      return attribute.endsWith('Arn') ? identify(id).arn : `${identify(id).ref}.${attribute}`;
    }
    if (value['Fn::ImportValue']) {
      return resolve(outputs.find(([, output]) => output.Export?.Name === value['Fn::ImportValue'])?.[1].Value);
    }
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, resolve(inner)]));
  }

  const resources: Resource[] = Object.entries<Json>(declared).map(([id, { Type, Properties }]) => ({
    id,
    type: Type,
    properties: resolve(Properties ?? {}),
    ...identify(id),
  }));
  const ofType = (type: string) => resources.filter((resource) => resource.type === `AWS::${type}`);
  return {
    ofType,
    resources,
    outputs: Object.fromEntries(outputs.map(([key, { Value }]) => [key, resolve(Value)])) as Record<string, string>,
    /** All that a role may do, by its ARN. */
    statementsOf(roleArn: string): Json[] {
      const role = ofType('IAM::Role').find(({ arn }) => arn === roleArn);
      const policies = ofType('IAM::Policy').filter(({ properties }) => properties.Roles.includes(role?.ref));
      return policies.flatMap(({ properties }) => properties.PolicyDocument.Statement);
    },
    /** The folder that a function's code is zipped from. */
    assetOf: ({ properties }: Resource) => join(folder, `asset.${properties.Code.S3Key.replace('.zip', '')}`),
  };
}

export type Cloud = ReturnType<typeof resolveAssembly>;
