import { suiteNeeding } from './needs.js';

export const REGION = 'us-east-1';
export const CREDENTIALS = { accessKeyId: 'testing', secretAccessKey: 'testing' };

/** Where S3 and DynamoDB are imitated, if they are. */
export const MOTO_URL = process.env.ANNALS_TEST_MOTO || undefined;

/** Without moto, a stray call meets a port where nothing can listen. */
const ENDPOINT = MOTO_URL ?? 'http://127.0.0.1:0';

/** Keeps the SDK and the CDK on this machine. Every test has it, and so do the processes that it starts. */
export const AWS_ENVIRONMENT = {
  AWS_ACCESS_KEY_ID: CREDENTIALS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: CREDENTIALS.secretAccessKey,
  AWS_REGION: REGION,
  AWS_DEFAULT_REGION: REGION,
  AWS_ENDPOINT_URL: ENDPOINT,
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: '/nonexistent',
  AWS_SHARED_CREDENTIALS_FILE: '/nonexistent',
  // moto gives a multipart object a checksum that does not match.
  AWS_RESPONSE_CHECKSUM_VALIDATION: 'WHEN_REQUIRED',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  CDK_DISABLE_VERSION_CHECK: 'true',
};

/** For any SDK client. S3 also wants `forcePathStyle`. */
export function clientConfig(endpoint = ENDPOINT) {
  return { endpoint, region: REGION, credentials: CREDENTIALS };
}

export const describeWithMoto = suiteNeeding(MOTO_URL, 'moto: put moto_server on PATH or set ANNALS_TEST_MOTO');
