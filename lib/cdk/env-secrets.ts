import { type aws_lambda as lambda, Stack } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { isSecretName, SECRET_PREFIX } from '../files/text/secrets.js';
import type { Manifest } from '../project/manifest.js';
import { badProps } from './bad-props.js';
import { allowSecret } from './grants.js';
import type { ServiceProps } from './props.js';

/** Lets the run function read the secret of each variable. Only the ARNs are in the template. */
export function grantEnvSecrets(run: lambda.Function, manifest: Manifest, { envSecrets = {} }: ServiceProps): void {
  const unmapped = (manifest.secrets ?? []).filter((name) => !Object.hasOwn(envSecrets, name));
  if (unmapped.length > 0) {
    throw badProps(
      run,
      `The project reads ${unmapped.join(' and ')}, and a secret's value is never deployed. ` +
        `Put it in Secrets Manager, and pass envSecrets: { ${unmapped.map((name) => `${name}: secret`).join(', ')} }.`,
    );
  }
  const ofWebhooks = webhookVariables(manifest);
  const lacking = ofWebhooks.filter((name) => !Object.hasOwn(envSecrets, name));
  if (lacking.length > 0) {
    throw badProps(
      run,
      `notify in annals.yml reads the address of a webhook from ${lacking.join(' and ')}, and an address is never deployed. ` +
        `Put it in Secrets Manager, and pass envSecrets: { ${lacking.map((name) => `${name}: secret`).join(', ')} }.`,
    );
  }
  // `Secrets.isSecret` would bring the template language and the YAML parser into annals/cdk.
  const { secrets: read = [], envVars: { secret: declared = [], plain = [] } = {} } = manifest;
  const given = Object.entries(envSecrets);
  for (const [name, secret] of given) {
    const isNamedSo = isSecretName(name) && !name.startsWith(SECRET_PREFIX) && !plain.includes(name);
    const isSecret = isNamedSo || read.includes(name) || declared.includes(name);
    if (!isSecret && !ofWebhooks.includes(name)) {
      throw badProps(
        run,
        `envSecrets has ${name}, which templates do not read as a secret, and no webhook of this target names. List it under env_vars.secret in annals.yml.`,
      );
    }
    if (typeof secret?.secretArn !== 'string') {
      throw badProps(run, `envSecrets.${name} must be a secret of Secrets Manager, and not its value or its ARN.`);
    }
    if (!secret.secretFullArn && /-\w{6}$/.test(secret.secretArn)) {
      throw badProps(
        run,
        `Secrets Manager would take the end of the name of envSecrets.${name} for the end of an ARN. Use Secret.fromSecretCompleteArn.`,
      );
    }
  }
  grantSecrets(run, given);
}

/** For a function that records approvals, and renders no template. `grantEnvSecrets` has checked the props. */
export function grantWebhookSecrets(to: lambda.Function, manifest: Manifest, { envSecrets = {} }: ServiceProps): void {
  const names = webhookVariables(manifest);
  grantSecrets(
    to,
    Object.entries(envSecrets).filter(([name]) => names.includes(name)),
  );
}

function grantSecrets(to: lambda.Function, secrets: readonly [string, ISecret][]): void {
  if (secrets.length === 0) return;
  for (const [, secret] of secrets) allowSecret(to, secret);
  const arns = Object.fromEntries(secrets.map(([name, { secretArn }]) => [name, secretArn]));
  to.addEnvironment('ANNALS_ENV_SECRETS', Stack.of(to).toJsonString(arns));
}

function webhookVariables({ webhooks = [] }: Manifest): string[] {
  return webhooks.map(({ urlEnv }) => urlEnv);
}
