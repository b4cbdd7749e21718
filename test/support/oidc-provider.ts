import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { CALLBACK_PATH } from '../../lib/console/server/paths.js';

export const CLIENT_ID = 'annals-console';
const CLIENT_SECRET = 'a secret of the client: 100% +/=';

/** By login. Whoever is not here has the verified address `<login>@example.com`. */
const ACCOUNTS: Record<string, Record<string, unknown>> = {
  unverified: { email: 'cfo@example.com', email_verified: false },
  silent: { email: 'cfo@example.com', preferred_username: 'silent@example.com' },
  stranger: { email: 'someone@notexample.com', email_verified: true },
  treasurer: { email: 'treasurer@bank.example', email_verified: true, groups: ['staff', 'finance'] },
};

const KEY = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ format: 'jwk' });

/**
 * A real OpenID provider on loopback, until the test ends. It answers once `register` has named the console. Its pages
 * are ours, because the library's own load fonts from the internet.
 */
export async function startIssuer({ isPublicClient = false, clientId = CLIENT_ID } = {}) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  // To a browser, this is another site than a console on 127.0.0.1.
  const url = `http://localhost:${(server.address() as AddressInfo).port}`;
  const secret = isPublicClient ? undefined : CLIENT_SECRET;

  function register(origin: string) {
    const provider = new Provider(url, {
      clients: [
        {
          client_id: clientId,
          redirect_uris: [origin + CALLBACK_PATH],
          ...(secret ? { client_secret: secret } : { token_endpoint_auth_method: 'none' }),
        },
      ],
      pkce: { required: () => true },
      claims: { email: ['email', 'email_verified', 'groups'], profile: ['preferred_username'] },
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, ...(ACCOUNTS[sub] ?? { email: `${sub}@example.com`, email_verified: true }) }),
      }),
      async loadExistingGrant({ oidc }) {
        const grant = new oidc.provider.Grant({ clientId, accountId: oidc.session?.accountId });
        grant.addOIDCScope('openid email profile');
        await grant.save();
        return grant;
      },
      features: { devInteractions: { enabled: false } },
      renderError(context, out) {
        context.body = out;
      },
      clientBasedCORS: () => false,
      jwks: { keys: [KEY] },
      cookies: { keys: [randomUUID()] },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    });
    const answer = provider.callback();
    server.on('request', (request, response) =>
      request.url?.startsWith('/interaction/') ? logIn(provider, request, response) : answer(request, response),
    );
  }

  const env: Record<string, string> = {
    ANNALS_CONSOLE_ISSUER: url,
    ANNALS_CONSOLE_CLIENT_ID: clientId,
    ...(secret && { ANNALS_CONSOLE_CLIENT_SECRET: secret }),
  };
  return { url, clientId, clientSecret: secret, env, register };
}

async function logIn(provider: Provider, request: IncomingMessage, response: ServerResponse) {
  const login = new URL(request.url ?? '', provider.issuer).searchParams.get('login');
  if (login !== null) {
    const result = login ? { login: { accountId: login } } : { error: 'access_denied' };
    return provider.interactionFinished(request, response, result, { mergeWithLastSubmission: false });
  }
  response.setHeader('content-type', 'text/html');
  response.end(
    '<!doctype html><title>Log in</title><link rel="icon" href="data:,">' +
      '<form><label>Login <input name="login"></label><button>Log in</button></form>',
  );
}
