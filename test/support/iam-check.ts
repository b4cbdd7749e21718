import { REGION } from './aws.js';
import type { AwsCall } from './aws-gateway.js';
import { ACCOUNT, type Cloud, type Json } from './cloud-assembly.js';

/** A permission that a call needs. `via` is the service that uses a key for the caller. */
interface Need {
  readonly action: string;
  readonly resource: string;
  readonly via?: string;
}

type Policies = Pick<Cloud, 'ofType' | 'statementsOf'>;

const arn = (service: string, resource: string) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;

/** What the functions' calls need and their roles lack, each said once. */
export function missingPermissions(cloud: Policies, calls: readonly AwsCall[]): string[] {
  const missing = calls.flatMap((call) => {
    if (!call.caller) return [];
    const { functionName, roleArn } = call.caller;
    const statements = cloud.statementsOf(roleArn);
    return needsOf(cloud, call)
      .filter((need) => !isAllowed(statements, need))
      .map(({ action, resource }) => `${functionName} may not ${action} on ${resource}`);
  });
  return [...new Set(missing)];
}

/** By AWS's service authorization reference. A call that is not known here is an error, never a pass. */
export function needsOf(cloud: Policies, call: AwsCall): Need[] {
  const { service, path, headers, body } = call;
  const json = () => JSON.parse(body.toString());
  const operation = `${headers['x-amz-target']}`.split('.').at(-1);
  const secret = (resource: string): Need[] => {
    const key = cloud.ofType('SecretsManager::Secret').find((own) => own.arn === resource)?.properties.KmsKeyId;
    return [{ action: 'secretsmanager:GetSecretValue', resource }, ...keyUse(key, 'secretsmanager', 'Decrypt')];
  };
  switch (service) {
    case 'rds-data': {
      const action = `rds-data:${path === '/Execute' ? 'ExecuteStatement' : path.slice(1)}`;
      return [{ action, resource: json().resourceArn }, ...secret(json().secretArn)];
    }
    case 'secretsmanager':
      if (operation === 'GetSecretValue') return secret(json().SecretId);
      break;
    case 's3':
      return s3Needs(cloud, call);
    case 'dynamodb': {
      const { TableName, RequestItems, TransactItems } = json();
      // IAM checks each write of a transaction as the call that it stands for.
      const uses: [string, string][] = TransactItems
        ? (TransactItems as Record<string, { TableName: string }>[]).flatMap((item) =>
            Object.entries(item).map(([kind, write]): [string, string] => [`${kind}Item`, write.TableName]),
          )
        : (TableName ? [TableName] : Object.keys(RequestItems)).map((name) => [operation, name]);
      return uses.flatMap(([action, name]) => {
        const table = cloud.ofType('DynamoDB::Table').find(({ ref }) => ref === name);
        return [
          {
            action: `dynamodb:${action}`,
            resource: name.startsWith('arn:') ? name : arn('dynamodb', `table/${name}`),
          },
          ...keyUse(table?.properties.SSESpecification?.KMSMasterKeyId, 'dynamodb', 'Decrypt'),
        ];
      });
    }
    case 'lambda': {
      const [, name] = /\/functions\/([^/]+)\/invocations$/.exec(path) ?? [];
      if (name) return [{ action: 'lambda:InvokeFunction', resource: arn('lambda', `function:${name}`) }];
      break;
    }
    case 'events':
      return json().Entries.map(({ EventBusName = 'default' }) => ({
        action: `events:${operation}`,
        resource: arn('events', `event-bus/${EventBusName}`),
      }));
    case 'sns': {
      const form = new URLSearchParams(body.toString());
      return [{ action: `sns:${form.get('Action')}`, resource: `${form.get('TopicArn')}` }];
    }
    case 'cloudformation': {
      const form = new URLSearchParams(body.toString());
      return [{ action: `cloudformation:${form.get('Action')}`, resource: `${form.get('StackName')}` }];
    }
    case 'rds': {
      const form = new URLSearchParams(body.toString());
      return [
        { action: `rds:${form.get('Action')}`, resource: arn('rds', `cluster:${form.get('DBClusterIdentifier')}`) },
      ];
    }
    case 'cognito-idp':
      return [{ action: `cognito-idp:${operation}`, resource: arn('cognito-idp', `userpool/${json().UserPoolId}`) }];
    case 'glue': {
      const { DatabaseName, TableInput, Name = TableInput?.Name ?? '*' } = json();
      return ['catalog', `database/${DatabaseName}`, `table/${DatabaseName}/${Name}`].map((resource) => ({
        action: `glue:${operation}`,
        resource: arn('glue', resource),
      }));
    }
    case 'states':
      return [{ action: `states:${operation}`, resource: json().stateMachineArn }];
    case 'monitoring':
      return [{ action: `cloudwatch:${operation}`, resource: '*' }];
  }
  throw new Error(`The permissions of ${service} ${call.method} ${path} are not known`);
}

function s3Needs(cloud: Policies, { method, path }: AwsCall): Need[] {
  const { pathname, searchParams: query } = new URL(path, 'http://s3.invalid');
  const [, name, ...folders] = pathname.split('/').map(decodeURIComponent);
  const bucket = `arn:aws:s3:::${name}`;
  const resource = `${bucket}/${folders.join('/')}`;
  const encryption = cloud.ofType('S3::Bucket').find(({ ref }) => ref === name)?.properties.BucketEncryption;
  const key = encryption?.ServerSideEncryptionConfiguration[0].ServerSideEncryptionByDefault.KMSMasterKeyID;
  const list = { action: 's3:ListBucket', resource: bucket };
  if (method === 'GET' && query.has('list-type')) return [list];
  // Without the right to list, a missing key is a 403.
  if (query.get('x-id') === 'GetObject' && !query.has('versionId')) {
    return [{ action: 's3:GetObject', resource }, list, ...keyUse(key, 's3', 'Decrypt')];
  }
  if (query.get('x-id') === 'PutObject') {
    return [{ action: 's3:PutObject', resource }, ...keyUse(key, 's3', 'GenerateDataKey')];
  }
  throw new Error(`The permissions of s3 ${method} ${path} are not known`);
}

function keyUse(key: string | undefined, service: string, action: string): Need[] {
  return key ? [{ action: `kms:${action}`, resource: key, via: `${service}.${REGION}.amazonaws.com` }] : [];
}

/** Identity policies alone: neither a key's own policy nor an organisation's is weighed. */
function isAllowed(statements: readonly Json[], { action, resource, via }: Need): boolean {
  const applying = statements.filter(({ Effect: _effect, Sid: _sid, Action, Resource, Condition, ...rest }) => {
    const { StringEquals: { 'kms:ViaService': service = via, ...others } = {}, ...operators } = Condition ?? {};
    const [unknown] = Object.keys({ ...rest, ...others, ...operators });
    if (unknown) throw new Error(`${unknown} in a policy is not imitated`);
    return matches(Action, action) && matches(Resource, resource) && service === via;
  });
  return applying.length > 0 && applying.every(({ Effect }) => Effect === 'Allow');
}

function matches(patterns: string | string[], value: string): boolean {
  return [patterns].flat().some((pattern) => {
    const literal = pattern.replace(/[.+^${}()|[\]\\]/g, '\\$&');
    return new RegExp(`^${literal.replaceAll('*', '.*').replaceAll('?', '.')}$`).test(value);
  });
}
