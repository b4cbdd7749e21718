import { randomBytes, randomUUID } from 'node:crypto';
import { CreateTableCommand, DeleteTableCommand, DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import { CreateDatabaseCommand, GetTablesCommand, GlueClient } from '@aws-sdk/client-glue';
import { CreateBucketCommand, PutBucketVersioningCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import { expect, onTestFinished } from 'vitest';
import { deploymentsIn, type Outputs } from '../../lib/aws/outputs.js';
import { openPg } from '../../lib/database/pg/database.js';
import { sessionSettings } from '../../lib/database/settings.js';
import { clientConfig, MOTO_URL } from './aws.js';
import { type AwsCall, type AwsReply, errorReply, forward, jsonReply, startGateway } from './aws-gateway.js';
import { ACCOUNT, type Assembly, type Cloud, type Json, resolveAssembly } from './cloud-assembly.js';
import { type DataApiStandIn, startDataApiStandIn } from './data-api-stand-in.js';
import { openTestDatabase, SERVER_URL } from './databases.js';
import { missingPermissions } from './iam-check.js';
import { FunctionError, type InvokeOptions, lambdaFunctions } from './lambda-functions.js';
import { suiteNeeding } from './needs.js';
import { smallServices } from './small-services.js';
import { playStateMachine } from './state-machine.js';

export const describeDeployed = suiteNeeding(SERVER_URL && MOTO_URL, 'a PostgreSQL server and moto');

export const APPROVER = `arn:aws:sts::${ACCOUNT}:assumed-role/Controller/finance`;

type Login = 'master' | 'run' | 'loader' | 'reader' | 'console';
const settings = sessionSettings('UTC');

export type Deployment = Awaited<ReturnType<typeof deploy>>;

/**
 * Does for one test what CloudFormation would: a database, a bucket and a table, the custom resource that makes the
 * logins, and the bundled functions. Every call of theirs passes `gateway`, which records it and can disturb it.
 * The test fails if the template's policies would have refused one.
 */
export async function deploy(assembly: Assembly, attributes: Record<string, string> = {}) {
  const suffix = randomUUID().slice(0, 8);
  const database = await openDatabase();
  const { services, readLog, ...recorded } = smallServices();
  const logs: string[] = [];
  const deadLetters: Json[] = [];
  const standIns = new Map<string, DataApiStandIn>();
  const loginIn = (secretArn: string) => /\/(\w+)-\w{6}$/.exec(secretArn)?.[1] as Login;
  const secrets = new Map<string, string>();
  let resourceAnswer: Json;
  let callsBeforeUpdate = 0;

  async function serve(call: AwsCall): Promise<AwsReply | undefined> {
    const json = () => JSON.parse(call.body.toString());
    switch (call.service) {
      case 's3':
      case 'dynamodb':
        return forward(call, MOTO_URL ?? '');
      case 'glue':
        // Its database has one name in every deployment of an assembly, and they share moto.
        return forward(renamed(call, outputs.GlueDatabaseName ?? '', stores.glueDatabase), MOTO_URL ?? '');
      case 'rds-data': {
        const standIn = standIns.get(json().secretArn);
        return standIn ? forward(call, standIn.url) : errorReply(400, 'SecretsErrorException');
      }
      case 'secretsmanager': {
        const { SecretId } = json();
        return jsonReply({
          SecretString: secrets.get(SecretId) ?? JSON.stringify(database.loginOf(loginIn(SecretId))),
        });
      }
      case 'lambda':
        return functions.invoke(decodeURIComponent(call.path.split('/')[3] ?? ''), json()).then(jsonReply, (error) => {
          if (!(error instanceof FunctionError)) throw error;
          return { ...jsonReply(error.payload), headers: { 'x-amz-function-error': 'Unhandled' } };
        });
      case '':
        resourceAnswer = json();
        return { status: 200 };
      default:
        return services[call.service]?.(call) ?? errorReply(400, 'UnknownOperationException');
    }
  }

  const gateway = await startGateway(serve, (accessKey) => functions.callerOf(accessKey));
  const onLog = (line: string) => {
    logs.push(line);
    readLog(line);
  };
  let cloud = resolveAssembly(assembly, suffix, attributes);
  let functions = lambdaFunctions(cloud, gateway.url, onLog);
  const outputs = deploymentsIn(cloud.outputs).get('') as Outputs;
  onTestFinished(async () => {
    await functions.stop();
    await Promise.all([gateway.stop(), ...[...standIns.values()].map((standIn) => standIn.close())]);
    await database.close();
    expect(missingPermissions(cloud, gateway.calls.slice(callsBeforeUpdate))).toEqual([]);
  });

  for (const { arn: secretArn, properties } of cloud.ofType('SecretsManager::Secret')) {
    const { PasswordLength, SecretStringTemplate } = properties.GenerateSecretString ?? {};
    if (PasswordLength && !SecretStringTemplate) {
      secrets.set(secretArn, randomBytes(PasswordLength / 2).toString('hex'));
      continue;
    }
    const standIn = await startDataApiStandIn({ url: database.urlOf(loginIn(secretArn)) });
    Object.assign(standIn.cluster, { resourceArn: outputs.ClusterArn, secretArn, database: outputs.Database });
    standIns.set(secretArn, standIn);
  }
  const stores = await createStores(cloud, outputs);

  /** Sends the custom resource a request, and gives what it told CloudFormation. */
  async function provideLogins(RequestType: 'Create' | 'Update' | 'Delete') {
    const { id, properties } = cloud.resources.find(({ type }) => type === 'Custom::AnnalsLogins') ?? {};
    const ids = { StackId: 'stack', RequestId: randomUUID(), LogicalResourceId: id };
    const request = { RequestType, ResponseURL: `${gateway.url}/answer`, ResourceProperties: properties, ...ids };
    await functions.invoke(properties.ServiceToken, request);
    return resourceAnswer;
  }
  const created = await provideLogins('Create');
  if (created.Status !== 'SUCCESS') throw new Error(`The logins failed: ${created.Reason}`);

  const invoke = (payload: unknown, options?: InvokeOptions) =>
    functions.invoke(outputs.RunFunctionName, payload, options);
  const scheduledEvent = (job: string, time: string) => {
    const inputs = cloud.ofType('Scheduler::Schedule').map(({ properties }) => properties.Target.Input as string);
    const input = inputs.find((text) => JSON.parse(text).job === job) ?? '';
    return JSON.parse(input.replace('<aws.scheduler.scheduled-time>', time));
  };

  return {
    outputs,
    gateway,
    /** The Data API behind the run role's secret: pause it, shorten its time-out, or inject a fault. */
    dataApi: standIns.get(outputs.SecretArn) as DataApiStandIn,
    /** The same behind the console's secret. */
    consoleDataApi: standIns.get(outputs.ConsoleSecretArn ?? '') as DataApiStandIn,
    /** The secrets that are no logins, by their ARNs. */
    secrets,
    /** Every line that the functions wrote. */
    logs,
    /** What the state machine gave up on. */
    deadLetters,
    ...recorded,
    ...stores,
    urlOf: database.urlOf,
    /** Runs a script, by default as the loader, and gives the last statement's rows as text. */
    sql: database.sql,
    provideLogins,
    cloud: () => cloud,
    functions: () => functions,
    /** Invokes the run function. */
    invoke,
    /** The input of a job's schedule, as Scheduler sends it at a time. */
    scheduledEvent,
    fire: (job: string, time: string, options?: InvokeOptions) => invoke(scheduledEvent(job, time), options),

    /** Sends the approvals URL a request that Lambda has found to be signed by `userArn`. */
    async post(body: unknown, { userArn = APPROVER, method = 'POST' } = {}) {
      const text = typeof body === 'string' ? body : JSON.stringify(body);
      const requestContext = { http: { method, path: '/' }, authorizer: { iam: { userArn, accountId: ACCOUNT } } };
      const event = {
        version: '2.0',
        requestContext,
        body: Buffer.from(text).toString('base64'),
        isBase64Encoded: true,
      };
      const reply = await functions.invoke(cloud.ofType('Lambda::Url')[0]?.properties.TargetFunctionArn, event);
      return { status: reply.statusCode as number, body: JSON.parse(reply.body) };
    },

    /** Plays the newest open execution by the template's own definition. */
    async playExecution(options?: InvokeOptions) {
      const execution = recorded.executions.findLast(({ closed }) => !closed);
      const machine = cloud.ofType('StepFunctions::StateMachine').find(({ arn }) => arn === execution?.stateMachineArn);
      if (!execution || !machine) throw new Error('No execution of the state machine is open');
      const definition = JSON.parse(machine.properties.DefinitionString);
      return playStateMachine(definition, JSON.parse(execution.input), async (resource, parameters) =>
        resource.endsWith(':sqs:sendMessage')
          ? deadLetters.push(parameters.MessageBody)
          : functions.invoke(resource, parameters, options),
      ).finally(() => {
        execution.closed = true;
      });
    },

    /** Deploys a changed project over this one. */
    async update(next: Assembly) {
      await functions.stop();
      expect(missingPermissions(cloud, gateway.calls.slice(callsBeforeUpdate))).toEqual([]);
      callsBeforeUpdate = gateway.calls.length;
      cloud = resolveAssembly(next, suffix, attributes);
      functions = lambdaFunctions(cloud, gateway.url, onLog);
      Object.assign(outputs, deploymentsIn(cloud.outputs).get(''));
      for (const { cluster } of standIns.values()) cluster.resourceArn = outputs.ClusterArn;
    },
  };
}

/** Its owner stands for the master user. Roles belong to the whole server, so they are named after the database. */
async function openDatabase() {
  const server = openPg({ url: SERVER_URL ?? '' });
  const logins: Login[] = ['run', 'loader', 'reader', 'console'];
  // Registered first, so that it runs last, when the database is gone.
  onTestFinished(async () => {
    await server.execute([`drop role if exists ${logins.map((login) => loginOf(login).username)}`], { settings });
    await server.close();
  });
  const master = await openTestDatabase('pg');
  const loginOf = (login: Login) => ({ username: `${master.name}_${login}`, password: `password-of-${login}` });
  const urlOf = (login: Login) =>
    Object.assign(new URL(master.url ?? ''), login === 'master' ? {} : loginOf(login)).href;
  const pools = new Map(logins.map((login) => [login, openPg({ url: urlOf(login) })]));
  return {
    loginOf,
    urlOf,
    sql: async (script: string, login: Login = 'loader') =>
      (await (pools.get(login) ?? master.database).execute([script], { settings })).rows,
    close: () => Promise.all([...pools.values()].map((pool) => pool.close())),
  };
}

function renamed(call: AwsCall, from: string, to: string): AwsCall {
  const body = Buffer.from(call.body.toString().replaceAll(from, to));
  return { ...call, body, headers: { ...call.headers, 'content-length': `${body.length}` } };
}

async function createStores(cloud: Cloud, { BucketName: Bucket, ApprovalsTableName: TableName }: Outputs) {
  const s3 = new S3Client({ ...clientConfig(), forcePathStyle: true });
  const dynamo = new DynamoDBClient(clientConfig());
  const { VersioningConfiguration } = cloud.ofType('S3::Bucket')[0]?.properties ?? {};
  const { KeySchema, AttributeDefinitions, BillingMode } = cloud.ofType('DynamoDB::Table')[0]?.properties ?? {};
  await s3.send(new CreateBucketCommand({ Bucket }));
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration }));
  await dynamo.send(new CreateTableCommand({ TableName, KeySchema, AttributeDefinitions, BillingMode }));
  onTestFinished(async () => void (await dynamo.send(new DeleteTableCommand({ TableName }))));
  const glue = new GlueClient(clientConfig());
  const glueDatabase = `annals_${randomUUID().replaceAll('-', '').slice(0, 10)}`;
  await glue.send(new CreateDatabaseCommand({ DatabaseInput: { Name: glueDatabase } }));
  return {
    s3,
    glueDatabase,
    glueTables: async () => (await glue.send(new GetTablesCommand({ DatabaseName: glueDatabase }))).TableList ?? [],
    async archiveKeys() {
      const keys: string[] = [];
      for await (const page of paginateListObjectsV2({ client: s3 }, { Bucket }))
        keys.push(...(page.Contents ?? []).map(({ Key = '' }) => Key));
      return keys;
    },
    /** The events in DynamoDB, in order. */
    async approvalItems(): Promise<Json[]> {
      const bodies: Json[] = [];
      for await (const page of paginateScan({ client: dynamo }, { TableName })) {
        bodies.push(...(page.Items ?? []).map(({ body }) => JSON.parse(body?.S ?? '')));
      }
      return bodies.sort((a, b) => a.sequence - b.sequence);
    },
  };
}
