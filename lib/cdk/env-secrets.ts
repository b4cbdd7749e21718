import { type aws_lambda as lambda, Stack } from 'aws-cdk-lib';
import { UsageError } from '../errors.js';
import { isSecretName, SECRET_PREFIX } from '../files/text/secrets.js';
import type { Manifest } from '../project/manifest.js';
import { allowSecret } from './grants.js';
import type { ServiceProps } from './props.js';

/** Lets the run function read the secret of each variable. Only the ARNs are in the template. */
export function grantEnvSecrets(run: lambda.Function, manifest: Manifest, { envSecrets = {} }: ServiceProps): void {
  const refusal = (fault: string): UsageError => new UsageError('bad_props', `${run.node.path}: ${fault}`);
  const unmapped = (manifest.secrets ?? []).filter((name) => !Object.hasOwn(envSecrets, name));
  if (unmapped.length > 0) {
    throw refusal(
      `The project reads ${unmapped.join(' and ')} with env_var, and a secret's value is never deployed. ` +
        `Put it in Secrets Manager, and pass envSecrets: { ${unmapped.map((name) => `${name}: secret`).join(', ')} }.`,
    );
  }
  const given = Object.entries(envSecrets);
  for (const [name, secret] of given) {
    if (!isSecretName(name) || name.startsWith(SECRET_PREFIX)) {
      throw refusal(`envSecrets has ${name}, which templates do not read as a secret. Rename it, as in MY_SECRET.`);
    }
    if (typeof secret?.secretArn !== 'string') {
      throw refusal(`envSecrets.${name} must be a secret of Secrets Manager, and not its value or its ARN.`);
    }
    allowSecret(run, secret);
  }
  if (given.length === 0) return;
  const arns = Object.fromEntries(given.map(([name, { secretArn }]) => [name, secretArn]));
  run.addEnvironment('ANNALS_ENV_SECRETS', Stack.of(run).toJsonString(arns));
}
