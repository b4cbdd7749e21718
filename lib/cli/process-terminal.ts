import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { Terminal } from './terminal.js';

/** npx passes on a Ctrl-C that the terminal has sent to this process too. */
const REPEATED_SIGINT_MS = 200;
const CLEAN_UP_MS = 2000;

export function processTerminal(): Terminal {
  const { env, stdin, stdout, stderr } = process;
  const hasPerson = Boolean(stdin.isTTY && stderr.isTTY);
  return {
    cwd: process.cwd(),
    env,
    interactive: hasPerson && env.TERM !== 'dumb',
    ask: hasPerson ? ask : undefined,
    color: Boolean(stdout.isTTY) && !env.NO_COLOR && env.TERM !== 'dumb',
    ...signals(),
    out: (text) => void stdout.write(text),
    flushed: () => new Promise((resolve) => stdout.write('', () => resolve())),
    err: (text) => void stderr.write(stderr.isTTY ? text : stripVTControlCharacters(text)),
  };
}

/** Ctrl-C and Ctrl-D give the empty answer. */
function ask(question: string): Promise<string> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<string>((resolve) => {
    lines.once('close', () => resolve(''));
    lines.question(question, resolve);
  }).finally(() => lines.close());
}

/** Listens only on request: a listener cannot run while the embedded database works. */
function signals(): Pick<Terminal, 'interrupted' | 'beforeExit'> {
  const cleanUps: (() => Promise<void>)[] = [];
  let interruption: AbortController | undefined;
  let onInterruption = '';
  let interruptedAt = Number.NEGATIVE_INFINITY;

  async function onSignal(signal: NodeJS.Signals): Promise<void> {
    if (signal === 'SIGINT') {
      if (performance.now() - interruptedAt < REPEATED_SIGINT_MS) return;
      interruptedAt = performance.now();
      if (interruption && !interruption.signal.aborted) {
        process.stderr.write(`\n${onInterruption}. Press Ctrl-C again to leave at once.\n`);
        return interruption.abort();
      }
    }
    await Promise.race([Promise.allSettled(cleanUps.map((cleanUp) => cleanUp())), sleep(CLEAN_UP_MS)]);
    process.off(signal, onSignal).kill(process.pid, signal);
  }

  const listen = (signal: NodeJS.Signals): void => void process.off(signal, onSignal).on(signal, onSignal);
  return {
    interrupted(doing = 'Cancelling') {
      onInterruption = doing;
      listen('SIGINT');
      interruption ??= new AbortController();
      return interruption.signal;
    },
    beforeExit(cleanUp) {
      listen('SIGINT');
      listen('SIGTERM');
      cleanUps.push(cleanUp);
    },
  };
}
