import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { z } from 'zod';
import { SDK_TIMEOUTS } from './handler.js';

const client = new SecretsManagerClient(SDK_TIMEOUTS);

/** The text of a secret of Secrets Manager. */
export async function readSecret(SecretId: string): Promise<string> {
  const { SecretString } = await client.send(new GetSecretValueCommand({ SecretId }));
  return z.string().min(1).parse(SecretString);
}
