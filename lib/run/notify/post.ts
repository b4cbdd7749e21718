import { AnnalsError } from '../../errors.js';
import type { Project } from '../../project/manifest.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import type { Webhook } from '../../project/webhook.js';

const TIMEOUT_SECONDS = 5;

/** After any other answer or error, the message may have arrived, or never will. */
const BUSY_STATUSES = [429, 503];
const CONNECTION_ERRORS = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'ENETUNREACH', 'EHOSTUNREACH'];

export interface PostFailure {
  /** In our own words: the service's and Node's may quote the address. */
  readonly reason: string;
  /** The service surely did not take the message, and may later. */
  readonly isUnavailable: boolean;
}

/** The error does not quote the variable's value. */
export function addressOf(project: Pick<Project, 'manifest' | 'secrets'>, { urlEnv }: Webhook): URL {
  const value = secretsOf(project).plainValue(urlEnv)?.trim();
  if (!value) throw new AnnalsError('missing_env_var', `The variable ${urlEnv} is not set.`);
  if (/^https?:\/\/\S+$/i.test(value) && URL.canParse(value)) return new URL(value);
  throw new AnnalsError(
    'missing_env_var',
    `The variable ${urlEnv} must hold only an address that starts with https://.`,
  );
}

/** Gives nothing if the service took the message. A redirect is not followed. */
export async function post(address: URL, body: unknown): Promise<PostFailure | undefined> {
  try {
    const { url, headers } = withoutLogin(address);
    const reply = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    });
    await reply.body?.cancel().catch(() => undefined);
    if (reply.ok) return undefined;
    return { reason: `It answered with HTTP ${reply.status}.`, isUnavailable: BUSY_STATUSES.includes(reply.status) };
  } catch (error) {
    const { name, cause } = error as Error & { cause?: { code?: string } };
    if (name === 'TimeoutError')
      return { reason: `It did not answer in ${TIMEOUT_SECONDS} seconds.`, isUnavailable: false };
    const code = cause?.code ?? name;
    return { reason: `The request failed (${code}).`, isUnavailable: CONNECTION_ERRORS.includes(code) };
  }
}

/** `fetch` refuses an address with a user and a password. */
function withoutLogin(address: URL): { url: URL; headers: Record<string, string> } {
  if (!address.username && !address.password) return { url: address, headers: {} };
  const login = Buffer.from(decodeURIComponent(`${address.username}:${address.password}`)).toString('base64');
  const url = Object.assign(new URL(address), { username: '', password: '' });
  return { url, headers: { authorization: `Basic ${login}` } };
}
