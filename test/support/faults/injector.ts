import { createHash } from 'node:crypto';
import { RollbackTransactionCommand } from '@aws-sdk/client-rds-data';
import { type AwsCall, type AwsReply, errorReply, jsonReply } from '../aws-gateway.js';
import type { Deployment } from '../deployment.js';

/**
 * - `failure`: the call does not arrive, once.
 * - `outage`: nor do its repeats, until the caller gives up.
 * - `lost reply`: it takes effect, and the connection drops.
 * - `death`: it takes effect, and nothing that the invocation does later reaches anyone.
 * - `kill`: the same by SIGKILL, which costs a cold start.
 * - `time-out`: the Data API's, after which a continued statement goes on.
 */
export const FAULTS = [
  'failure',
  'lost reply',
  'death',
  'throttling',
  'time-out',
  'resuming',
  'outage',
  'kill',
] as const;
export type Fault = (typeof FAULTS)[number];

/** Decides what a call meets, of the faults that could happen to it. `draw` is in [0, 1), fixed by seed and call. */
export type Plan = (possible: readonly Fault[], draw: number) => Fault | undefined;

interface Injection {
  readonly fault: Fault;
  readonly service: string;
  /** The step of the story, the table last named, the call before, and the call. */
  readonly place: string;
}

const STORES = ['rds-data', 's3', 'dynamodb'];
const TABLE = /"\.\\*"(\w+)/;
const CRASH = { ...jsonReply({ errorType: 'Runtime.ExitError' }), headers: { 'x-amz-function-error': 'Unhandled' } };

/**
 * Disturbs the calls to the database, S3 and DynamoDB. A place gets one fault, so that a retry gets one call further,
 * and one pass over a story can reach them all, with those that only a recovery reaches.
 */
export function injectFaults(aws: Deployment, plan: Plan, seed: string) {
  const injections: Injection[] = [];
  const places = new Set<string>();
  /** By access key, which each process has to itself. */
  const processes = new Map<string, { call: string; before: string; table: string; down?: boolean }>();
  const dead = new Map<string, string>();
  const transactions = new Set<string>();
  const { resourceArn, secretArn } = aws.dataApi.cluster;
  let step = '';
  let calls = 0;

  async function expire(transactionId: string) {
    transactions.delete(transactionId);
    await aws.dataApi.client
      .send(new RollbackTransactionCommand({ resourceArn, secretArn, transactionId }))
      .catch(() => {});
  }

  /** Whether a process of a function died in the invocation that just ended. Its successor starts afresh. */
  function forgetDead(isOwn: (functionName: string) => boolean) {
    const own = [...dead].filter(([, functionName]) => isOwn(functionName));
    for (const [key] of own) dead.delete(key);
    return own.length > 0;
  }

  aws.gateway.intercept(async (call, passOn) => {
    const key = /Credential=(\w+)/.exec(call.headers.authorization ?? '')?.[1] ?? '';
    if (dead.has(key)) return errorReply(403, 'AccessDeniedException');
    if (call.service === 'lambda') {
      const reply = await passOn();
      return forgetDead((name) => call.path.includes(name)) ? CRASH : reply;
    }
    if (!call.caller || !STORES.includes(call.service)) return passOn();

    calls++;
    const pass = async () => {
      const reply = await passOn();
      if (call.path === '/BeginTransaction' && reply?.status === 200) transactions.add(transactionIn(reply));
      else if (call.path.endsWith('Transaction')) transactions.delete(transactionIn(call));
      return reply;
    };
    const last = processes.get(key);
    const name = nameOf(call);
    const table = TABLE.exec(`${call.body}`)?.[1] ?? last?.table ?? '';
    const state = last?.call === name ? last : { call: name, before: last?.call ?? '', table };
    processes.set(key, state);
    if (state.down) return refusal(call, 503, 'ServiceUnavailableError');
    const place = [step, table, state.before, name].join('\n');
    if (places.has(place)) return pass();
    places.add(place);
    const draw = createHash('sha256').update(`${seed}\n${place}`).digest().readUInt32BE() / 2 ** 32;
    const fault = plan(possibleAt(call), draw);
    if (!fault) return pass();

    injections.push({ fault, service: call.service, place });
    switch (fault) {
      case 'failure':
        return refusal(call, 500, 'InternalServerErrorException');
      case 'outage':
        state.down = true;
        return refusal(call, 503, 'ServiceUnavailableError');
      case 'throttling':
        return call.service === 's3' ? refusal(call, 503, 'SlowDown') : refusal(call, 400, 'ThrottlingException');
      case 'resuming':
        return refusal(call, 400, 'DatabaseResumingException');
      case 'time-out':
        if (JSON.parse(`${call.body}`).continueAfterTimeout) void pass();
        return refusal(call, 400, 'StatementTimeoutException');
      case 'lost reply': {
        const reply = await pass();
        // Nobody knows its id, and the stand-in has few connections.
        if (call.path === '/BeginTransaction' && reply) await expire(transactionIn(reply));
        return undefined;
      }
      case 'death':
        dead.set(key, call.caller.functionName);
        await pass();
        return errorReply(403, 'AccessDeniedException');
      case 'kill':
        await pass();
        return void (await call.caller.kill());
    }
  });

  return {
    injections,
    places,
    callCount: () => calls,
    /** One delivery of an event. Gives nothing if the function died or failed after a fault, and throws if without one. */
    async attempt<T>(name: string, invoke: () => Promise<T>): Promise<T | undefined> {
      step = name;
      processes.clear();
      const before = injections.length;
      const answer = await invoke().catch((error) => {
        if (injections.length === before) throw new Error(`${name} failed without a fault: ${error.message}`);
      });
      // The Data API rolls back what a caller left open, within the minutes that Lambda's retries take.
      await Promise.all([...transactions].map(expire));
      return forgetDead(() => true) ? undefined : (answer ?? undefined);
    },
  };
}

export type Injector = ReturnType<typeof injectFaults>;

function transactionIn({ body }: Pick<AwsReply, 'body'>): string {
  return JSON.parse(`${body}`).transactionId;
}

/** The call, less what differs from one deployment or attempt to the next. */
function nameOf({ service, method, path, headers, body }: AwsCall): string {
  const { sql = '', parameters = [] } = service === 'rds-data' ? JSON.parse(`${body}`) : {};
  const target = service === 's3' ? `${method} ${path.replace(/^\/[^/]+/, '')}` : (headers['x-amz-target'] ?? path);
  const text = `${target} ${sql} ${JSON.stringify(parameters)}`
    .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{12,}/g, '#')
    .replace(/\d+/g, '0')
    .replace(/\s+/g, ' ');
  return `${text.slice(0, 160)} ${createHash('sha256').update(text).digest('hex').slice(0, 8)}`;
}

/** A cluster does not pause inside a transaction, and a time-out there means that the statement is too slow. */
function possibleAt({ service, path, body }: AwsCall): Fault[] {
  const isAlone = service === 'rds-data' && !JSON.parse(`${body}`).transactionId;
  return FAULTS.filter((fault) =>
    fault === 'resuming' ? isAlone : fault !== 'time-out' || (isAlone && path === '/Execute'),
  );
}

function refusal({ service }: AwsCall, status: number, name: string): AwsReply {
  return service === 's3' ? { status, body: `<Error><Code>${name}</Code></Error>` } : errorReply(status, name);
}
