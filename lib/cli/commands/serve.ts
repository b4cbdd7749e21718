import { Option } from 'commander';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import { command } from '../command.js';

const PORT_RULE = 'must be a whole number from 0 to 65535';

export const serveCommand = command({
  usage: 'serve',
  summary: 'Start the console, to read the history and approve in a browser',
  details: `
    It prints a link, and runs until Ctrl-C. With --json, it prints {url}. Whoever has the link can read the history
    and sign. To let a team sign in instead, set ANNALS_CONSOLE_ISSUER and the other variables of
    docs/console-sign-in.md.

    An edit of annals.yml holds from the next request. Restart it after any other change to the project, the target or
    the stack. Each start makes a new token, which a program can add to any address as ?token=.

    With --stack and no sign-in, decisions are recorded under your AWS identity, as verified. With a sign-in, it needs
    the rights of annals approve, which with --stack include writing to the approvals table.

    It gives the embedded database up to any other annals command, and its pages wait meanwhile.`,
  example: 'annals serve --port 0',
  flags: [
    new Option('--port <number>', 'the port to listen on, or 0 for any free one').default('8480'),
    new Option('--host <address>', 'the address to listen on; any but loopback needs a sign-in').default('127.0.0.1'),
    new Option(
      '--by <name>',
      'the name under which decisions are recorded when nobody signs in (default: your user name)',
    ),
  ],
  options: z.object({
    port: z.string().regex(/^\d+$/, PORT_RULE).transform(Number).pipe(z.number().max(65_535, PORT_RULE)),
    host: z.string().trim().min(1, 'must name an address'),
    by: z.string().trim().min(1, 'must name someone').optional(),
  }),
  async run(invocation, _args, options) {
    if (invocation.options.at !== undefined) {
      throw new UsageError('bad_usage', 'The console records decisions at the real time. Leave out --at.');
    }
    await (await import('../serve/serve.js')).serve(invocation, options);
    return { json: undefined, text: '' };
  },
});
