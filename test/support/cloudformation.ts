import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, vi } from 'vitest';
import { type AwsCall, type AwsReply, errorReply, jsonReply, startGateway } from './aws-gateway.js';
import { type Cloud, type Json, STACK_ID } from './cloud-assembly.js';
import { isSigned, queryError } from './stack-services.js';

const EVENTS_A_PAGE = 20;

/** What must exist before each resource of a template, in an order in which they can be made. */
export function prerequisitesIn(resources: Record<string, Json>): Map<string, Set<string>> {
  const found = new Map<string, Set<string>>();
  function visit(id: string, path: string[]): Set<string> {
    if (path.includes(id)) throw new Error(`A cycle: ${[...path, id].join(' > ')}`);
    const known = found.get(id);
    if (known) return known;
    const { Properties = {}, DependsOn = [] } = resources[id];
    const named = [...JSON.stringify(Properties).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g)].map(([, name]) => name);
    const direct: string[] = [...named, ...DependsOn].filter((name) => name in resources);
    const all = new Set(direct.flatMap((name) => [...visit(name, [...path, id]), name]));
    found.set(id, all);
    return all;
  }
  for (const id of Object.keys(resources)) visit(id, []);
  return found;
}

export function isProtected({ Properties = {} }: Json): boolean {
  return [true, 'ACTIVE'].includes(Properties.DeletionProtection ?? Properties.DeletionProtectionEnabled);
}

export interface Failure {
  /** The logical ids that the operation had created by then. */
  readonly created: readonly string[];
  /** Those that an earlier operation created, which makes this one an update. */
  readonly earlier?: readonly string[];
  readonly archiveHasObjects?: boolean;
  readonly poolHasUsers?: boolean;
}

/**
 * CloudFormation's rollback of one stack, with the few calls of it, RDS, DynamoDB, Cognito and S3 that `handler` makes. A
 * resource that is protected or not empty cannot be deleted, and then neither can what it depends on.
 */
export async function startRollbacks(
  cloud: Cloud,
  resources: Record<string, Json>,
  handler: (event: Json) => Promise<unknown>,
) {
  const prerequisites = prerequisitesIn(resources);
  const resolved = (id: string) => cloud.resources.find((resource) => resource.id === id) as Json;
  const provider = cloud.ofType('Lambda::Function').find(({ id }) => id.includes('Rollback'))?.properties;
  const account = { events: [] as string[][], guarded: new Set<string>(), hasObjects: false, hasUsers: false };
  let answer: Json;

  async function serve(call: AwsCall): Promise<AwsReply> {
    const form = Object.fromEntries(new URLSearchParams(`${call.body}`));
    const operation = form.Action ?? `${call.headers['x-amz-target']}`.split('.').at(-1);
    const xml = (result: string) => ({
      status: 200,
      body: `<${operation}Response><${operation}Result>${result}</${operation}Result></${operation}Response>`,
    });
    if (call.service === '') {
      answer = JSON.parse(`${call.body}`);
      return { status: 200 };
    }
    if (call.service === 's3') {
      const contents = account.hasObjects ? '<Contents><Key>annals/shop/scope.json</Key></Contents>' : '';
      return { status: 200, body: `<ListBucketResult><IsTruncated>false</IsTruncated>${contents}</ListBucketResult>` };
    }
    switch (`${call.service}:${operation}`) {
      case 'cloudformation:DescribeStackEvents': {
        const from = Number(form.NextToken ?? 0);
        const members = account.events
          .toReversed()
          .slice(from, from + EVENTS_A_PAGE)
          .map(
            ([id, status]) =>
              `<member><PhysicalResourceId>${id}</PhysicalResourceId><ResourceStatus>${status}</ResourceStatus></member>`,
          );
        const next =
          from + EVENTS_A_PAGE < account.events.length ? `<NextToken>${from + EVENTS_A_PAGE}</NextToken>` : '';
        return xml(`<StackEvents>${members.join('')}</StackEvents>${next}`);
      }
      case 'cloudformation:UpdateTerminationProtection':
        if (form.EnableTerminationProtection === 'false') account.guarded.delete(`${form.StackName}`);
        return xml('');
      case 'rds:ModifyDBCluster':
        if (!isSigned(call)) return queryError(403, 'SignatureDoesNotMatch', '');
        if (form.DeletionProtection === 'false') account.guarded.delete(`${form.DBClusterIdentifier}`);
        return xml('');
      case 'cognito-idp:ListUsers':
        return jsonReply({ Users: account.hasUsers ? [{ Username: 'ana' }] : [] });
      case 'cognito-idp:UpdateUserPool': {
        const { UserPoolId, DeletionProtection, AdminCreateUserConfig } = JSON.parse(`${call.body}`);
        if (!isSigned(call)) return errorReply(400, 'InvalidSignatureException');
        expect(AdminCreateUserConfig, 'Left out, it lets anyone register').toEqual({ AllowAdminCreateUserOnly: true });
        if (DeletionProtection === 'INACTIVE') account.guarded.delete(UserPoolId);
        return jsonReply({});
      }
      case 'dynamodb:UpdateTable': {
        const { TableName, DeletionProtectionEnabled } = JSON.parse(`${call.body}`);
        if (DeletionProtectionEnabled === false) account.guarded.delete(TableName);
        return jsonReply({});
      }
      case 'dynamodb:DescribeTable':
        return jsonReply({ Table: { TableStatus: 'ACTIVE' } });
      default:
        return errorReply(400, 'UnknownOperationException');
    }
  }

  const gateway = await startGateway(serve, (key) =>
    key ? { functionName: 'rollback', roleArn: provider.Role, kill: async () => {} } : undefined,
  );
  for (const [name, value] of Object.entries({ ...provider?.Environment.Variables, AWS_ENDPOINT_URL: gateway.url }))
    vi.stubEnv(name, `${value}`);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await gateway.stop();
  });

  async function sendDelete(id: string) {
    const ids = { StackId: STACK_ID, RequestId: randomUUID(), LogicalResourceId: id, PhysicalResourceId: 'made-up' };
    await handler({
      RequestType: 'Delete',
      ResponseURL: gateway.url,
      ResourceProperties: resolved(id).properties,
      ...ids,
    });
    return answer.Status === 'SUCCESS' && answer.PhysicalResourceId === ids.PhysicalResourceId;
  }

  function note(ids: readonly string[]) {
    for (const id of ids) {
      const { ref } = resolved(id);
      account.events.push([ref, 'CREATE_IN_PROGRESS'], [ref, 'CREATE_COMPLETE']);
      if (isProtected(resources[id])) account.guarded.add(ref);
    }
  }

  function begin({ created, earlier, archiveHasObjects = false, poolHasUsers = false }: Failure) {
    // The CDK CLI protects a stack before its first change set runs.
    Object.assign(account, {
      events: [
        [STACK_ID, 'REVIEW_IN_PROGRESS'],
        [STACK_ID, 'CREATE_IN_PROGRESS'],
      ],
      guarded: new Set([STACK_ID]),
      hasObjects: archiveHasObjects,
      hasUsers: poolHasUsers,
    });
    if (earlier) {
      note(earlier);
      account.events.push([STACK_ID, 'CREATE_COMPLETE'], [STACK_ID, 'UPDATE_IN_PROGRESS']);
    }
    note(created);
  }

  const outcome = (left: Iterable<string>) => ({
    /** The types of what the operation created and could not delete. */
    left: [...left].map((id) => resources[id].Type).sort(),
    /** The physical ids of what is still protected. */
    guarded: [...account.guarded],
  });

  return {
    calls: gateway.calls,

    async rollBack(failure: Failure) {
      begin(failure);
      const statuses = failure.earlier
        ? ['UPDATE_ROLLBACK_IN_PROGRESS', 'UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS']
        : ['ROLLBACK_IN_PROGRESS'];
      account.events.push(...statuses.map((status) => [STACK_ID, status]));
      const [retained, stuck]: [string[], string[]] = [[], []];
      for (const id of [...prerequisites.keys()].reverse().filter((one) => failure.created.includes(one))) {
        const { Type, DeletionPolicy } = resources[id];
        if (DeletionPolicy === 'Retain') retained.push(id);
        else if (
          stuck.some((other) => prerequisites.get(other)?.has(id)) ||
          account.guarded.has(resolved(id).ref) ||
          (Type === 'AWS::S3::Bucket' && account.hasObjects) ||
          (Type === 'Custom::AnnalsRollback' && !(await sendDelete(id)))
        )
          stuck.push(id);
      }
      return outcome([...retained, ...stuck]);
    },

    /** Invokes the function as CloudFormation would in a rollback, while the stack has another status. */
    async imitateRollback(status: string) {
      const created = [...prerequisites.keys()];
      begin({ created });
      account.events.push([STACK_ID, status]);
      for (const id of created) if (resources[id].Type === 'Custom::AnnalsRollback') await sendDelete(id);
      return outcome([]);
    },
  };
}
