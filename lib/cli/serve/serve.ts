import { once } from 'node:events';
import { waitNotice } from '../../console/server/failures.js';
import { listen } from '../../console/server/listen.js';
import type { ConsoleOptions } from '../../console/server/options.js';
import { consoleRouter } from '../../console/server/router.js';
import { AnnalsError, messageOf } from '../../errors.js';
import { hideSecrets } from '../../files/text/secrets.js';
import { decide } from '../../reports/approvals/decide.js';
import { approvalLifecycle } from '../../run/lifecycle.js';
import { openExistingSession } from '../../run/open-session.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';
import { type Access, chooseAccess } from './access.js';
import { currentProject } from './current-project.js';

export interface ServeOptions {
  readonly host: string;
  readonly port: number;
  readonly by?: string | undefined;
}

/** Serves the console until Ctrl-C. */
export async function serve(invocation: Invocation, options: ServeOptions): Promise<void> {
  const { terminal } = invocation;
  const access = chooseAccess(invocation, options);
  const backend = await openBackend(invocation, access);
  const listener = await listen(options, (origin) => consoleRouter({ ...backend, signIn: access.signIn(origin) }));
  const stop = terminal.interrupted('Stopping');
  terminal.beforeExit?.(() => listener.close().then(() => invocation.close()));

  const url = access.link(listener.origin);
  if (invocation.options.json) terminal.out(`${JSON.stringify({ url }, null, 2)}\n`);
  else invocation.say(`The console is at ${invocation.paint('cyan', url)}`);
  for (const line of [...access.describe(listener.origin), 'Ctrl-C stops it.']) invocation.say(printable(line));
  if (!stop.aborted) await once(stop, 'abort');
  await listener.close();
}

async function openBackend(invocation: Invocation, access: Access): Promise<Omit<ConsoleOptions, 'signIn'>> {
  const project = currentProject(invocation);
  await project();
  await invocation.database({ isForPages: true });
  const stores = await invocation.stores();
  const read: ConsoleOptions['read'] = async (work) => work(await openExistingSession(await project(), stores));
  // A wrong database is better reported here than in the browser.
  await read(async () => undefined).catch((error: unknown) => {
    if (error instanceof AnnalsError && error.code === 'nothing_recorded') invocation.warn(error.message);
    else if (!waitNotice(error)) throw error;
  });
  const stack = await invocation.stack();
  return {
    project,
    read,
    async decide(request) {
      if (stack && access.isSignedByAws)
        return (await import('../stack/signed-approvals.js')).sendDecision(stack, request);
      return approvalLifecycle(await project(), stores, (session) => decide(session, request));
    },
    onError: (error) => void logFault(invocation, error),
  };
}

async function logFault(invocation: Invocation, fault: unknown): Promise<void> {
  const error = await invocation.withoutSecrets(fault);
  const text =
    error instanceof AnnalsError
      ? `${error.code}: ${error.message}`
      : (error instanceof Error && error.stack) || messageOf(error);
  const { terminal, paint } = invocation;
  terminal.err(`${paint('red', 'error:')} ${printable(hideSecrets(text, terminal.env))}\n`);
}
