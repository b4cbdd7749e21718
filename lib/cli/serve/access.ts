import { randomBytes } from 'node:crypto';
import { oidcSignIn } from '../../console/server/oidc.js';
import { CALLBACK_PATH, isLoopback } from '../../console/server/paths.js';
import { readOidcSettings, wantsOidc } from '../../console/server/settings.js';
import type { SignIn } from '../../console/server/sign-in.js';
import { TOKEN_PARAMETER, tokenSignIn } from '../../console/server/token.js';
import { UsageError } from '../../errors.js';
import { localUser } from '../../run/run-context.js';
import type { Invocation } from '../invocation.js';

/** How people get into this console. `origin` is where it listens. */
export interface Access {
  /** Decisions go to the stack's approvals URL, under the caller's AWS credentials. */
  readonly isSignedByAws: boolean;
  signIn(origin: string): SignIn;
  link(origin: string): string;
  /** For the terminal. */
  describe(origin: string): string[];
}

interface AccessOptions {
  readonly host: string;
  readonly by?: string | undefined;
}

export function chooseAccess(invocation: Invocation, options: AccessOptions): Access {
  return wantsOidc(invocation.terminal.env) ? teamAccess(invocation, options) : tokenAccess(invocation, options);
}

function tokenAccess({ options: { stack } }: Invocation, { host, by }: AccessOptions): Access {
  if (!isLoopback(host)) {
    throw new UsageError(
      'bad_usage',
      `Without a sign-in, the console listens on this machine only, and ${host} is beyond it. Leave out --host, or ` +
        'set ANNALS_CONSOLE_ISSUER and the other variables of docs/console-sign-in.md.',
    );
  }
  const isSignedByAws = stack !== undefined;
  if (isSignedByAws && by !== undefined) {
    throw new UsageError('bad_usage', 'With --stack, AWS says who decides. Leave out --by.');
  }
  const token = randomBytes(24).toString('hex');
  const name = isSignedByAws ? 'Your AWS credentials' : (by ?? localUser());
  return {
    isSignedByAws,
    signIn: () => tokenSignIn({ token, name, isCheckedElsewhere: isSignedByAws }),
    link: (origin) => `${origin}/?${TOKEN_PARAMETER}=${token}`,
    describe: () => [
      isSignedByAws
        ? 'Whoever has this link reads the history, and signs with your AWS credentials.'
        : `Whoever has this link reads the history, and signs as ${name}, unverified. --by gives another name.`,
    ],
  };
}

function teamAccess({ terminal }: Invocation, { host, by }: AccessOptions): Access {
  const settings = readOidcSettings(terminal.env);
  if (by !== undefined) {
    throw new UsageError('bad_usage', 'With a sign-in, the issuer says who decides. Leave out --by.');
  }
  if (settings.origin === undefined && !isLoopback(host)) {
    throw new UsageError(
      'bad_usage',
      `To listen on ${host}, set ANNALS_CONSOLE_URL to the https address of the proxy in front of the console.`,
    );
  }
  const publicOrigin = (origin: string): string => settings.origin ?? origin;
  const listed = (members: readonly string[]): string => members.join(', ') || 'nobody';
  return {
    isSignedByAws: false,
    signIn: (origin) => oidcSignIn({ ...settings, origin: publicOrigin(origin) }),
    link: (origin) => `${publicOrigin(origin)}/`,
    describe: (origin) => [
      `It listens on ${origin}. People sign in at ${settings.issuer}, which must know ${publicOrigin(origin)}${CALLBACK_PATH}`,
      `Viewers, besides approvers: ${listed(settings.viewers)}`,
      `Approvers of reports that list none: ${listed(settings.approvers)}`,
    ],
  };
}
