import { serveConsole, serveInvoke, serveUrl } from '../lib/aws/approval-requests.js';
import { deployedDatabase, deployedProject, lazily } from '../lib/aws/deployed.js';
import { withEnvSecrets } from '../lib/aws/env-secrets.js';
import { approvalsEnvironment, consoleKeyEnvironment, storesEnvironment } from '../lib/aws/environment.js';
import { lambdaHandler } from '../lib/aws/handler.js';
import { readSecret } from '../lib/aws/read-secret.js';
import { answerSelfCheck, isSelfCheck } from '../lib/aws/self-check.js';
import type { ApprovalSession } from '../lib/reports/approvals/mirror.js';
import { openCheckedSession } from '../lib/run/open-session.js';
import { dynamoApprovals, tryTransaction } from '../lib/stores/approvals/dynamo-approvals.js';

const project = lazily(deployedProject);
const stores = lazily(() => {
  const environment = storesEnvironment.parse(process.env);
  return {
    database: deployedDatabase(environment),
    approvals: dynamoApprovals({ tableName: environment.ANNALS_APPROVALS_TABLE }),
  };
});
const open = async (): Promise<ApprovalSession> => {
  const { ANNALS_ENV_SECRETS } = approvalsEnvironment.parse(process.env);
  return openCheckedSession(await withEnvSecrets(project(), ANNALS_ENV_SECRETS), stores());
};

export const handler = lambdaHandler(async (event, { awsRequestId }) =>
  isSelfCheck(event)
    ? answerSelfCheck(tryTransaction(storesEnvironment.parse(process.env).ANNALS_APPROVALS_TABLE))
    : serveInvoke(open, event, awsRequestId),
);

export const urlHandler = lambdaHandler((event, { awsRequestId }) => serveUrl(open, event, awsRequestId));

export const consoleHandler = lambdaHandler(async (event) => {
  const { ANNALS_CONSOLE_KEY_ARN } = consoleKeyEnvironment.parse(process.env);
  return serveConsole(open, event, await readSecret(ANNALS_CONSOLE_KEY_ARN));
});
