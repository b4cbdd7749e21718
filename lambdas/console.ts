import { consoleBackend } from '../lib/aws/console-backend.js';
import { deployedProject, lazily } from '../lib/aws/deployed.js';
import { consoleEnvironment } from '../lib/aws/environment.js';
import { factsOf, lambdaHandler, logger } from '../lib/aws/handler.js';
import { requestOf, resultOf } from '../lib/aws/http-api.js';
import { readSecret } from '../lib/aws/read-secret.js';
import { answerSelfCheck, isSelfCheck } from '../lib/aws/self-check.js';
import { tooLargeInPlaceOf } from '../lib/console/server/failures.js';
import { oidcSignIn } from '../lib/console/server/oidc.js';
import { consoleRouter } from '../lib/console/server/router.js';
import { readOidcSettings } from '../lib/console/server/settings.js';
import type { SignIn } from '../lib/console/server/sign-in.js';

/** The secrets are read again after this long, so that a new value needs no deployment. */
const SECRETS_MS = 5 * 60_000;

const environment = lazily(() => consoleEnvironment.parse(process.env));
const project = lazily(deployedProject);
const backend = lazily(() => consoleBackend(project(), environment()));
let current: { readonly signIn: SignIn; readonly until: number } | undefined;

async function createSignIn(): Promise<SignIn> {
  const { ANNALS_CONSOLE_KEY_ARN: keyArn, ANNALS_CONSOLE_CLIENT_SECRET_ARN: clientSecretArn } = environment();
  const settings = readOidcSettings({
    ...process.env,
    ANNALS_CONSOLE_COOKIE_SECRET: await readSecret(keyArn),
    ANNALS_CONSOLE_CLIENT_SECRET: clientSecretArn && (await readSecret(clientSecretArn)),
  });
  return oidcSignIn(settings);
}

export const handler = lambdaHandler(async (event, invocation) => {
  if (isSelfCheck(event)) return answerSelfCheck(backend()(invocation).migrate());
  const request = requestOf(event, environment().ANNALS_CONSOLE_URL);
  if (!current || current.until < Date.now()) {
    current = { signIn: await createSignIn(), until: Date.now() + SECRETS_MS };
  }
  const router = consoleRouter({
    signIn: current.signIn,
    project: async () => project(),
    ...backend()(invocation),
    onError: (error) => logger.error('request failed', { ...factsOf(error) }),
  });
  const response = await router(request);
  return (await resultOf(request, response)) ?? resultOf(request, tooLargeInPlaceOf(response));
});
