import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { UsageError } from '../../errors.js';
import type { Env } from '../../files/text/secrets.js';
import { isLoopback } from './paths.js';
import type { Roles } from './roles.js';

const PREFIX = 'ANNALS_CONSOLE_';
const SHORTEST_COOKIE_SECRET = 32;

export interface OidcSettings extends Roles {
  /** Where people reach the console. Without it, that is where it listens. */
  readonly origin: string | undefined;
  readonly issuer: string;
  readonly clientId: string;
  /** A public client has none. */
  readonly clientSecret: string | undefined;
  readonly cookieSecret: string;
  readonly nameClaim: string;
  readonly groupsClaim: string;
  readonly scopes: string;
}

const required = z.string('is not set');

const secureUrl = required
  .refine((text) => URL.canParse(text), { error: 'must be a URL that starts with https://', abort: true })
  .refine((text) => {
    const { protocol, hostname } = new URL(text);
    return protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname));
  }, 'must start with https://, unless it is on this machine');

const origin = secureUrl
  .transform((text) => new URL(text))
  .refine((url) => url.href === `${url.origin}/`, 'must have no path, as in https://annals.example.com')
  .transform((url) => url.origin);

const member = z.string().regex(/^(\*|\*@[^*@\s]+|group:.+|[^*@\s;][^*\s;]*)$/, {
  error: ({ input }) =>
    `has "${input}". Write ana@example.com, *@example.com, group:finance or *, with commas in between`,
});

const members = z
  .string()
  .default('')
  .transform((text) => text.split(/[,\n]/).flatMap((part) => part.trim() || []))
  .pipe(z.array(member));

const variables = z.object({
  URL: origin.optional(),
  // With the address of the discovery document, the library would not check who issued it.
  ISSUER: secureUrl.transform((text) => text.replace(/\/\.well-known\/openid-configuration$/, '')),
  CLIENT_ID: required,
  CLIENT_SECRET: z.string().optional(),
  COOKIE_SECRET: z
    .string()
    .min(SHORTEST_COOKIE_SECRET, `must have at least ${SHORTEST_COOKIE_SECRET} random characters`)
    .default(() => randomBytes(SHORTEST_COOKIE_SECRET).toString('base64url')),
  VIEWERS: members,
  APPROVERS: members,
  NAME_CLAIM: z.string().default('email'),
  GROUPS_CLAIM: z.string().default('groups'),
  SCOPES: z
    .string()
    .default('openid email')
    .transform((text) => [...new Set(['openid', ...text.split(/[\s,]+/)])].join(' ').trim()),
});

/** Any one of the variables asks for an issuer, so that half a set-up is an error and not a console with a token. */
export function wantsOidc(env: Env): boolean {
  return Object.keys(givenVariables(env)).length > 0;
}

export function readOidcSettings(env: Env): OidcSettings {
  const { data, error } = variables.safeParse(givenVariables(env));
  if (error) {
    const problems = error.issues.map(({ path, message }) => `${PREFIX}${String(path[0])} ${message}.`);
    throw new UsageError('bad_usage', `The console's sign-in is not set up: ${problems.join(' ')}`);
  }
  return {
    origin: data.URL,
    issuer: data.ISSUER,
    clientId: data.CLIENT_ID,
    clientSecret: data.CLIENT_SECRET,
    cookieSecret: data.COOKIE_SECRET,
    viewers: data.VIEWERS,
    approvers: data.APPROVERS,
    nameClaim: data.NAME_CLAIM,
    groupsClaim: data.GROUPS_CLAIM,
    scopes: data.SCOPES,
  };
}

function givenVariables(env: Env): Record<string, string> {
  return Object.fromEntries(
    Object.keys(variables.shape).flatMap((name) => {
      const value = env[PREFIX + name]?.trim();
      return value ? [[name, value]] : [];
    }),
  );
}
