import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { parseRunPayload, type RunPayload } from '../../aws/payloads.js';
import { errorCodeSchema } from '../../error-codes.js';
import { AnnalsError, hasErrorName, UsageError } from '../../errors.js';
import { entrySchema } from '../../ledger/entries.js';
import { runSchema } from '../../ledger/runs.js';
import type { RunRequest } from '../../run/request.js';
import type { RunResult } from '../../run/result.js';
import type { Invocation } from '../invocation.js';
import { formatNode } from '../run-output.js';
import { explainAws } from './aws-errors.js';
import { invokeFunction } from './invoke-function.js';
import type { Stack } from './stack.js';

const LONGEST_PAUSE_MS = 10_000;

const resultSchema = z.object({
  run: z.string(),
  status: runSchema.shape.status,
  nodes: z.array(
    entrySchema.pick({ name: true, kind: true, status: true, opened: true, closed: true, ms: true }).extend({
      warnings: z.array(z.string()),
      ownMoment: z.string().optional(),
      immaterial: z.number().optional(),
      error: z.object({ code: errorCodeSchema, message: z.string() }).nullable(),
    }),
  ),
  warnings: z.array(z.string()),
});

/** The function tells only the code. */
const AFTER_A_RESTORE = {
  suspected_copy:
    'The cluster was restored from a backup. Bring its sources up to date, and then run annals declare moved, or ' +
    'for a drill annals declare copy, with the same --stack.',
  archive_ahead: 'The archive has history that the database lacks. Run annals restore with the same --stack.',
};

/** `flags` are the options that only a run in this process can follow, by their names. */
export async function runOnStack(
  invocation: Invocation,
  stack: Stack,
  { command, select, exclude, threads, allowMassDelete, eventTime, retry, transfer, runKey = randomUUID() }: RunRequest,
  flags: Readonly<Record<string, unknown>>,
  onStart: () => Promise<void>,
): Promise<RunResult> {
  const refused = Object.keys(flags).filter((flag) => flags[flag] !== undefined && flags[flag] !== false);
  if (refused.length > 0) {
    throw new UsageError(
      'bad_usage',
      `A run on a stack cannot take ${refused.join(' or ')}: its function accepts only a selection, --threads, ` +
        '--allow-mass-delete, the event time and --run-key. Leave the rest out.',
    );
  }
  const { payload } = parseRunPayload({
    command,
    select,
    exclude,
    threads,
    allowMassDelete,
    eventTime,
    retry,
    ...transfer,
    runKey,
  });
  const note = (text: string): void => invocation.say(invocation.paint('dim', text));
  note(`Running on ${stack.outputs.Deployment}. Ctrl-C does not stop it; add --run-key ${runKey} to join it again.`);
  await onStart();
  const result = await runToEnd(stack, payload, () => note('It goes on in Step Functions.'));
  for (const node of result.nodes) invocation.say(formatNode(node, invocation.paint));
  return result;
}

/** `payload` must have a key: the SDK may send it again, and so does this, for the result of a run that was handed over. */
export async function runToEnd(stack: Stack, payload: RunPayload, onHandOver?: () => void): Promise<RunResult> {
  for (;;) {
    const { result, requestId } = await invoke(stack, payload);
    if (result.status !== 'running') return result;
    onHandOver?.();
    await awaitExecution(stack, result.run, requestId);
  }
}

async function invoke(stack: Stack, payload: RunPayload): Promise<{ result: RunResult; requestId: string }> {
  const { answer, failure, requestId } = await invokeFunction(stack, stack.outputs.RunFunctionName, payload);
  if (!failure) return { result: resultSchema.parse(answer), requestId };
  const { code, said, problem } = failure;
  if (code === 'bad_payload') throw new UsageError(code, said);
  if (code === 'run_key_reused') {
    throw new UsageError(
      code,
      'That run key was already used for another job, command or selection. Choose a new one.',
    );
  }
  if (code === 'suspected_copy' || code === 'archive_ahead') {
    throw new AnnalsError(code, `Nothing was run. ${AFTER_A_RESTORE[code]}`);
  }
  throw unfinished(problem);
}

async function awaitExecution({ outputs }: Stack, run: string, requestId: string): Promise<void> {
  const { DescribeExecutionCommand, SFNClient } = await import('@aws-sdk/client-sfn');
  const client = new SFNClient({
    maxAttempts: 10,
    requestHandler: { connectionTimeout: 5_000, socketTimeout: 15_000 },
  });
  const executions = outputs.StateMachineArn.replace(':stateMachine:', ':execution:');
  // The first name is that of a run which is taken up after an execution that left it unfinished.
  let names = [`${run}-${requestId}`.slice(0, 80), run];
  const look = async (): Promise<{ status?: string | undefined; error?: string | undefined }> => {
    for (const name of names) {
      const found = await client
        .send(new DescribeExecutionCommand({ executionArn: `${executions}:${name}` }))
        .catch((error) =>
          hasErrorName(error, 'ExecutionDoesNotExist')
            ? undefined
            : explainAws('states:DescribeExecution', `${executions}:*, to follow the run ${run}, which goes on`)(error),
        );
      if (!found) continue;
      names = [name];
      return found;
    }
    return {};
  };
  for (let pause = 500; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    await sleep(pause);
    const { status, error } = await look();
    if (status === 'SUCCEEDED' || error === 'run_failed') return;
    // A new execution takes a moment to show.
    if (status === 'RUNNING' || (!status && pause < LONGEST_PAUSE_MS)) continue;
    throw unfinished(`The execution of the run ${run} in Step Functions is ${status?.toLowerCase() ?? 'missing'}.`);
  }
}

function unfinished(problem: string): AnnalsError {
  return new AnnalsError('run_unfinished', `${problem} The same command with its --run-key takes the run up again.`);
}
