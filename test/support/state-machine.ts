import type { Json } from './cloud-assembly.js';

const MOST_STATE_BYTES = 256 * 1024;

/** Any other field would change what Step Functions does, so it is an error here. */
const KNOWN_FIELDS = /^(Type|Next|Resource|Parameters|ResultPath|Retry|Catch|Choices|Default|Seconds|Error)$/;

/**
 * Plays a definition in the States Language, as far as annals uses it, without the waits. `task` does the work of a
 * Task state. Gives the states that were entered, each with its input, and the last one's type.
 */
export async function playStateMachine(
  definition: Json,
  input: Json,
  task: (resource: string, parameters: Json) => Promise<Json>,
) {
  const visited: { name: string; input: Json }[] = [];
  let data = input;
  for (let name = definition.StartAt; ; ) {
    const state = definition.States[name];
    const unknown = Object.keys(state).find((field) => !KNOWN_FIELDS.test(field));
    if (unknown) throw new Error(`${name}: ${unknown} is not imitated`);
    if (Buffer.byteLength(JSON.stringify(data)) > MOST_STATE_BYTES) throw new Error('States.DataLimitExceeded');
    visited.push({ name, input: data });

    if (state.Type === 'Succeed' || state.Type === 'Fail') return { ending: state.Type as string, visited };
    if (state.Type === 'Wait') name = state.Next;
    else if (state.Type === 'Choice') {
      name =
        state.Choices.find((choice: Json) => read(data, choice.Variable) === choice.StringEquals)?.Next ??
        state.Default;
    } else {
      const { step, result } = await attempt(state, () => task(state.Resource, fill(state.Parameters, data)));
      data = step.ResultPath ? { ...data, [step.ResultPath.slice(2)]: result } : result;
      name = step.Next;
    }
  }
}

async function attempt(state: Json, work: () => Promise<Json>): Promise<{ step: Json; result: Json }> {
  for (let retries = 0; ; retries++) {
    try {
      return { step: state, result: await work() };
    } catch (error) {
      const { name, message } = error as Error;
      const applies = ({ ErrorEquals }: Json) => ErrorEquals.includes('States.ALL') || ErrorEquals.includes(name);
      if (retries < (state.Retry?.find(applies)?.MaxAttempts ?? 0)) continue;
      const step = state.Catch?.find(applies);
      if (!step) throw error;
      return { step, result: { Error: name, Cause: message } };
    }
  }
}

function fill(parameters: Json, data: Json) {
  return Object.fromEntries(
    Object.entries<Json>(parameters).map(([key, value]) =>
      key.endsWith('.$') ? [key.slice(0, -2), read(data, value)] : [key, value],
    ),
  );
}

function read(data: Json, path: string) {
  const value = path
    .split('.')
    .slice(1)
    .reduce((inner, key) => inner?.[key], data);
  if (value === undefined) throw new Error(`States.Runtime: the input has no ${path}`);
  return value;
}
