import { type HostOutsideRun, hostOutsideRun } from '../run/host-outside-run.js';
import type { Invocation } from './invocation.js';
import { printable } from './terminal.js';

/** For the commands that render templates and are no run. */
export async function templateHost(
  invocation: Invocation,
  command: string,
  { fullRefresh = false, empty = false } = {},
): Promise<HostOutsideRun> {
  const host = await hostOutsideRun(await invocation.project(), await invocation.database(), {
    command,
    at: await invocation.at(),
    fullRefresh,
    empty,
    log: (message) => invocation.say(printable(message)),
  });
  invocation.beforeClose(host.end);
  return host;
}
