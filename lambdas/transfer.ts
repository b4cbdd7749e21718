import { deployedDatabase, deployedProject, lazily } from '../lib/aws/deployed.js';
import { transferEnvironment } from '../lib/aws/environment.js';
import { lambdaHandler } from '../lib/aws/handler.js';
import { answerSelfCheck, isSelfCheck } from '../lib/aws/self-check.js';
import { deployedConnections } from '../lib/aws/transfer-connections.js';
import { serveTransfer, type TransferDeployment, tryConnections } from '../lib/aws/transfer-invocation.js';
import { dynamoApprovals } from '../lib/stores/approvals/dynamo-approvals.js';
import { s3Archive } from '../lib/stores/objects/s3-archive.js';

const deployment = lazily((): TransferDeployment => {
  const environment = transferEnvironment.parse(process.env);
  // The role may reach neither the archive nor the approvals. A transfer only asks where they are.
  const stores = {
    database: deployedDatabase(environment),
    archive: s3Archive({ bucket: environment.ANNALS_BUCKET, prefix: environment.ANNALS_ARCHIVE_PREFIX }),
    approvals: dynamoApprovals({ tableName: environment.ANNALS_APPROVALS_TABLE }),
  };
  return { project: deployedProject(), stores, connections: deployedConnections(environment.ANNALS_CONNECTIONS) };
});

export const handler = lambdaHandler(async (event, context) =>
  isSelfCheck(event) ? answerSelfCheck(...tryConnections(deployment())) : serveTransfer(deployment(), event, context),
);
