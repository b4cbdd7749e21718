import { createHash, createHmac, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { onTestFinished, vi } from 'vitest';
import { CREDENTIALS, REGION } from './aws.js';
import { type AwsCall, type AwsReply, errorReply, type Interceptor, jsonReply } from './aws-gateway.js';
import { bareCli } from './bare-cli.js';
import type { Json } from './cloud-assembly.js';
import type { Deployment } from './deployment.js';
import { scratchFolder } from './scratch-folder.js';

/** The CLI in this process and in an empty folder, with its SDK pointed at `endpoint`. */
export function cliAgainst(endpoint: string) {
  vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
  onTestFinished(() => void vi.unstubAllEnvs());
  const cwd = scratchFolder();
  return { cwd, cli: bareCli({ cwd }) };
}

/** CloudFormation's DescribeStacks, over the outputs of each stack. */
export function describeStacks(
  { body }: AwsCall,
  stacks: Record<string, Record<string, string | undefined>>,
): AwsReply {
  const name = new URLSearchParams(`${body}`).get('StackName') ?? '';
  const outputs = stacks[name];
  if (!outputs) return queryError(400, 'ValidationError', `Stack with id ${name} does not exist`);
  const members = Object.entries(outputs).flatMap(([key, value]) =>
    value === undefined ? [] : `<member><OutputKey>${key}</OutputKey><OutputValue>${value}</OutputValue></member>`,
  );
  const result = `<Stacks><member><Outputs>${members.join('')}</Outputs></member></Stacks>`;
  return {
    status: 200,
    body: `<DescribeStacksResponse><DescribeStacksResult>${result}</DescribeStacksResult></DescribeStacksResponse>`,
  };
}

export function queryError(status: number, code: string, message: string): AwsReply {
  return {
    status,
    body: `<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`,
  };
}

/** Adds to a deployment what only the CLI calls: the stack `Annals`, its code, its URL and its executions. */
export function serveStack(aws: Deployment) {
  const { gateway } = aws;
  const endings = new Map<string, Json>();
  const stack = {
    outputs: { ...aws.outputs, ApprovalsUrl: `${gateway.url}/approvals-url` },
    /** Leaves files out of the code. */
    hasFile: (_path: string) => true,
    /** What the run function is told it has, when the CLI next invokes it. */
    nextTimeoutMs: undefined as number | undefined,
    /** Sees each call first. */
    disturb: ((_call, pass) => pass()) as Interceptor,
  };

  function zip() {
    const run = aws
      .cloud()
      .ofType('Lambda::Function')
      .find(({ ref }) => ref === aws.outputs.RunFunctionName);
    const folder = aws.cloud().assetOf(run as Json);
    const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
      (path) => statSync(join(folder, path)).isFile() && stack.hasFile(path),
    );
    return Buffer.from(
      zipSync(Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path))])), { level: 0 }),
    );
  }

  /** An execution is played once it has been seen running. */
  async function describeExecution({ body }: AwsCall) {
    const { executionArn } = JSON.parse(`${body}`);
    const execution = aws.executions.find(
      ({ stateMachineArn, name }) =>
        executionArn === `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`,
    );
    if (!execution) return errorReply(400, 'ExecutionDoesNotExist');
    const known = endings.get(execution.name);
    if (known) return jsonReply(await known);
    const playing = aws.playExecution().then(({ ending, visited }) => ({
      status: ending === 'Succeed' ? 'SUCCEEDED' : 'FAILED',
      error: visited.at(-1)?.name === 'Failed' ? 'run_failed' : undefined,
    }));
    endings.set(execution.name, playing);
    return jsonReply({ status: 'RUNNING' });
  }

  async function serve(call: AwsCall, pass: () => Promise<AwsReply | undefined>) {
    const { service, method, path, headers, body } = call;
    if (call.caller) return pass();
    if (service === 'cloudformation') return describeStacks(call, { Annals: stack.outputs });
    if (path === '/code.zip') return { status: 200, body: zip() };
    if (`${headers['x-amz-target']}`.endsWith('DescribeExecution')) return describeExecution(call);
    if (service !== 'lambda') return pass();
    if (path === '/approvals-url') {
      if (!isSigned(call)) return { status: 403, body: '{"Message": "Forbidden"}' };
      const reply = await aws.post(`${body}`, { method });
      return { ...jsonReply(reply.body), status: reply.status };
    }
    if (method === 'GET') return jsonReply({ Code: { Location: `${gateway.url}/code.zip` } });
    const timeoutMs = stack.nextTimeoutMs;
    if (timeoutMs === undefined) return pass();
    stack.nextTimeoutMs = undefined;
    const requestId = randomUUID();
    const reply = jsonReply(await aws.invoke(JSON.parse(`${body}`), { requestId, timeoutMs }));
    return { ...reply, headers: { 'x-amzn-requestid': requestId } };
  }

  gateway.intercept((call, pass) => stack.disturb(call, () => serve(call, pass)));
  return stack;
}

/** Signature Version 4, worked out afresh from what arrived. */
export function isSigned({ service, method, path, headers, body }: AwsCall): boolean {
  const [, names = '', signature] = /SignedHeaders=(.+), Signature=(\w+)/.exec(headers.authorization ?? '') ?? [];
  const hash = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');
  const time = `${headers['x-amz-date']}`;
  const scope = [time.slice(0, 8), REGION, service, 'aws4_request'];
  const lines = names.split(';').map((name) => `${name}:${headers[name]}`);
  const request = [method, path, '', ...lines, '', names, hash(body)].join('\n');
  const text = ['AWS4-HMAC-SHA256', time, scope.join('/'), hash(request)].join('\n');
  let key: Buffer = Buffer.from(`AWS4${CREDENTIALS.secretAccessKey}`);
  for (const part of [...scope, text]) key = createHmac('sha256', key).update(part).digest();
  return names.split(';').includes('host') && key.toString('hex') === signature;
}
