import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { AWS_ENVIRONMENT } from './aws.js';
import type { Caller } from './aws-gateway.js';
import type { Cloud, Json } from './cloud-assembly.js';

const RUNTIME = fileURLToPath(new URL('./lambda-runtime.mjs', import.meta.url));
const MOST_RESPONSE_BYTES = 6 * 1024 * 1024;

export interface InvokeOptions {
  /** Lambda keeps it when it retries an event. */
  readonly requestId?: string;
  /** What the handler is told it has. Default: the function's own timeout. */
  readonly timeoutMs?: number;
}

/** An invocation that failed, as Lambda reports it. `name` is its `errorType`. */
export class FunctionError extends Error {
  readonly payload: Json;

  constructor(payload: Json) {
    super(payload.errorMessage);
    this.name = payload.errorType;
    this.payload = payload;
  }
}

interface Sandbox {
  readonly functionName: string;
  readonly child: ChildProcess;
  answer?: (answer: Json) => void;
}

/**
 * Runs the assembly's bundles, each in processes of its own with the template's environment. A process is kept warm
 * between invocations, and signs its calls with an access key of its own.
 */
export function lambdaFunctions(cloud: Cloud, endpoint: string, onLog: (line: string) => void) {
  /** Files to stand for those of Lambda's runtime, by their paths there. */
  const runtimeFiles = new Map<string, string>();
  const sandboxes = new Map<string, Sandbox>();
  const functionNamed = (name: string) => {
    const found = cloud.ofType('Lambda::Function').find(({ ref, arn }) => ref === name || arn === name);
    if (!found) throw new Error(`The assembly has no function ${name}`);
    return found;
  };

  function start(functionName: string): Sandbox {
    const resource = functionNamed(functionName);
    const accessKey = `SANDBOX${randomUUID().replaceAll('-', '')}`;
    const variables = resource.properties.Environment?.Variables;
    const child = fork(RUNTIME, [resource.properties.Handler], {
      cwd: cloud.assetOf(resource),
      execArgv: [],
      silent: true,
      env: {
        ANNALS_LOCK_TIMEOUT: process.env.ANNALS_LOCK_TIMEOUT,
        ...AWS_ENVIRONMENT,
        ...variables,
        NODE_EXTRA_CA_CERTS: runtimeFiles.get(variables?.NODE_EXTRA_CA_CERTS),
        AWS_ACCESS_KEY_ID: accessKey,
        AWS_ENDPOINT_URL: endpoint,
        AWS_LAMBDA_FUNCTION_NAME: functionName,
        TZ: 'UTC',
      },
    });
    const sandbox: Sandbox = { functionName, child };
    sandboxes.set(accessKey, sandbox);
    for (const input of [child.stdout, child.stderr]) {
      if (!input) continue;
      // The answer follows the invocation's log on one pipe, so the log is whole when the answer is there.
      createInterface({ input }).on('line', (line) => {
        if (line.startsWith('END ')) sandbox.answer?.(JSON.parse(line.slice(4)));
        else if (line) onLog(line);
      });
    }
    child.on('close', () => {
      sandboxes.delete(accessKey);
      sandbox.answer?.({ error: { errorType: 'Runtime.ExitError', errorMessage: 'Runtime exited' } });
    });
    return sandbox;
  }

  async function kill({ child }: Sandbox) {
    const closed = once(child, 'close');
    child.kill('SIGKILL');
    await closed;
  }

  return {
    runtimeFiles,

    /** Gives the handler's result, or throws a {@link FunctionError}. */
    async invoke(
      name: string,
      event: unknown,
      { requestId = randomUUID(), timeoutMs }: InvokeOptions = {},
    ): Promise<Json> {
      const { ref: functionName, arn, properties } = functionNamed(name);
      const isFree = (other: Sandbox) => other.functionName === functionName && !other.answer && !other.child.killed;
      const sandbox = [...sandboxes.values()].find(isFree) ?? start(functionName);
      const context = { awsRequestId: requestId, functionName, functionVersion: '$LATEST', invokedFunctionArn: arn };
      const { result, error } = await new Promise<Json>((resolve) => {
        sandbox.answer = resolve;
        sandbox.child.send({ event, context, timeoutMs: timeoutMs ?? properties.Timeout * 1000 });
      });
      sandbox.answer = undefined;
      if (error) throw new FunctionError(error);
      if (Buffer.byteLength(JSON.stringify(result)) <= MOST_RESPONSE_BYTES) return result;
      throw new FunctionError({ errorType: 'Function.ResponseSizeTooLarge', errorMessage: 'Response too large' });
    },

    callerOf(accessKey: string): Caller | undefined {
      const sandbox = sandboxes.get(accessKey);
      if (!sandbox) return undefined;
      const roleArn: string = functionNamed(sandbox.functionName).properties.Role;
      return { functionName: sandbox.functionName, roleArn, kill: () => kill(sandbox) };
    },

    async stop() {
      await Promise.all([...sandboxes.values()].map(kill));
    },
  };
}
