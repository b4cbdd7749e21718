import * as client from 'openid-client';
import { z } from 'zod';
import { AnnalsError, messageOf } from '../../errors.js';
import { CALLBACK_PATH } from './paths.js';
import type { OidcSettings } from './settings.js';

const TIMEOUT_SECONDS = 8;

/** What ties the issuer's answer to the browser that asked. */
export const checksSchema = z.object({ state: z.string(), nonce: z.string(), verifier: z.string() });
type Checks = z.infer<typeof checksSchema>;

export type Claims = Readonly<Record<string, unknown>>;

/** The code flow with PKCE, `state` and `nonce`. */
export interface Issuer {
  begin(options: { readonly asksAgain: boolean }): Promise<{ url: string; checks: Checks }>;
  /** The claims of the ID token, and then those of the user info if the token lacks one of `wanted`. */
  finish(query: string, checks: Checks, wanted: readonly string[]): Promise<Claims[]>;
}

/** It calls the issuer only when someone signs in. */
export function openIssuer(settings: OidcSettings, origin: string): Issuer {
  const callback = origin + CALLBACK_PATH;
  let discovered: client.Configuration | undefined;
  const configuration = async (): Promise<client.Configuration> => {
    discovered ??= await discover(settings);
    return discovered;
  };

  async function begin({ asksAgain }: { readonly asksAgain: boolean }): ReturnType<Issuer['begin']> {
    const checks = {
      state: client.randomState(),
      nonce: client.randomNonce(),
      verifier: client.randomPKCECodeVerifier(),
    };
    const url = client.buildAuthorizationUrl(await configuration(), {
      redirect_uri: callback,
      scope: settings.scopes,
      state: checks.state,
      nonce: checks.nonce,
      code_challenge: await client.calculatePKCECodeChallenge(checks.verifier),
      code_challenge_method: 'S256',
      ...(asksAgain && { prompt: 'login' }),
    });
    return { url: url.href, checks };
  }

  async function finish(query: string, checks: Checks, wanted: readonly string[]): Promise<Claims[]> {
    const config = await configuration();
    // Behind a proxy, the request's own address is not the one that the issuer knows.
    const tokens = await client.authorizationCodeGrant(config, new URL(callback + query), {
      expectedState: checks.state,
      expectedNonce: checks.nonce,
      pkceCodeVerifier: checks.verifier,
    });
    const claims = z.looseObject({ sub: z.string() }).parse(tokens.claims());
    if (wanted.every((name) => name in claims) || !config.serverMetadata().userinfo_endpoint) return [claims];
    return [claims, await client.fetchUserInfo(config, tokens.access_token, claims.sub)];
  }

  const fail = (error: unknown): never => {
    throw new AnnalsError('sign_in_failed', `The sign-in at ${settings.issuer} failed: ${reasonOf(error)}.`, {
      cause: error,
    });
  };
  return { begin: (options) => begin(options).catch(fail), finish: (...given) => finish(...given).catch(fail) };
}

function discover({ issuer, clientId, clientSecret }: OidcSettings): Promise<client.Configuration> {
  const url = new URL(issuer);
  return client.discovery(url, clientId, undefined, clientSecret ? withSecret(clientSecret) : client.None(), {
    timeout: TIMEOUT_SECONDS,
    // The settings take http on loopback only.
    execute: [client.enableNonRepudiationChecks, ...(url.protocol === 'http:' ? [client.allowInsecureRequests] : [])],
  });
}

/** In the body where the issuer takes that, since issuers differ in how they decode the header. */
function withSecret(secret: string): client.ClientAuth {
  return (server, ...request) => {
    const takesBody = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    return (takesBody ? client.ClientSecretPost : client.ClientSecretBasic)(secret)(server, ...request);
  };
}

/** The library's message is general. OAuth's code, such as `invalid_client`, or the cause says what to mend. */
function reasonOf(error: unknown): string {
  const details = z.object({ error: z.string().optional(), cause: z.unknown().optional() }).safeParse(error).data;
  const detail = details?.error ?? (details?.cause instanceof Error ? details.cause.message : undefined);
  return detail ? `${messageOf(error)} (${detail})` : messageOf(error);
}
