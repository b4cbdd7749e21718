import { serveArchiving } from '../lib/aws/archive-invocation.js';
import { deployedDatabase, deployedProject, lazily } from '../lib/aws/deployed.js';
import { runEnvironment } from '../lib/aws/environment.js';
import { lambdaHandler } from '../lib/aws/handler.js';
import { archivingPayload } from '../lib/aws/payloads.js';
import { relayedApprovals } from '../lib/aws/relayed-approvals.js';
import { type Deployment, serveRun } from '../lib/aws/run-invocation.js';
import { dynamoApprovals } from '../lib/stores/approvals/dynamo-approvals.js';
import { s3Archive } from '../lib/stores/objects/s3-archive.js';

const deployment = lazily((): Deployment => {
  const environment = runEnvironment.parse(process.env);
  const record = dynamoApprovals({ tableName: environment.ANNALS_APPROVALS_TABLE });
  const stores = {
    database: deployedDatabase(environment),
    archive: s3Archive({ bucket: environment.ANNALS_BUCKET, prefix: environment.ANNALS_ARCHIVE_PREFIX }),
    approvals: relayedApprovals(record, environment.ANNALS_APPROVALS_FUNCTION),
  };
  return { environment, project: deployedProject(), stores };
});

export const handler = lambdaHandler<unknown>((event, context) => {
  const { project, stores } = deployment();
  const isArchiving = archivingPayload.safeParse(event).success;
  return isArchiving ? serveArchiving(project, stores, context) : serveRun(deployment(), event, context);
});
