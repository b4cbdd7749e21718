// Lambda's side of a function: loads the bundle, then serves one invocation at a time for the parent process.
import { pathToFileURL } from 'node:url';
import './rds-on-loopback.mjs';

const [file, name] = process.argv[2].split('.');
const loading = import(pathToFileURL(`${file}.mjs`).href);

process.on('message', async ({ event, context, timeoutMs }) => {
  const handler = (await loading)[name];
  const deadline = Date.now() + timeoutMs;
  const answer = await handler(event, { ...context, getRemainingTimeInMillis: () => deadline - Date.now() }).then(
    (result) => ({ result: result ?? null }),
    (error) => {
      // Lambda logs the whole error, with any cause.
      console.error('Invoke Error', error);
      return { error: { errorType: error.name, errorMessage: error.message, trace: error.stack.split('\n') } };
    },
  );
  process.stdout.write(`\nEND ${JSON.stringify(answer)}\n`);
});
process.on('disconnect', () => process.exit());
