import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  AssetHashType,
  DockerImage,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_logs as logs,
  RemovalPolicy,
} from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { MANIFEST_FILE, PROJECT_FOLDER } from '../aws/asset-layout.js';
import { acknowledge } from './acknowledge.js';
import { bundleOf, copyLedgerSql, type HandlerName, MIGRATIONS } from './bundles.js';
import type { ParsedProject } from './read-project.js';

type FunctionProps = Omit<lambda.FunctionProps, 'runtime' | 'handler'> & { readonly handler?: string };

/** A function whose role may write its own logs, and nothing else yet. */
export function createFunction(scope: Construct, id: string, props: FunctionProps): lambda.Function {
  const logGroup = createLogGroup(scope, `${id}Logs`);
  const role =
    props.role ?? new iam.Role(scope, `${id}Role`, { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  const created = new lambda.Function(scope, id, {
    runtime: lambda.Runtime.NODEJS_24_X,
    architecture: lambda.Architecture.ARM_64,
    handler: 'index.handler',
    memorySize: 256,
    ...props,
    role,
    logGroup,
  });
  acknowledge(created, { L1: 'Node.js 24 is supported until April 2028, and is what CDK calls the latest.' });
  return created;
}

/** For logs that a service delivers. Each group with another name enlarges one policy of the account, whose size is limited. */
export function createVendedLogGroup(scope: Construct, name: string): logs.LogGroup {
  return createLogGroup(scope, 'Logs', `/aws/vendedlogs/${name}`);
}

function createLogGroup(scope: Construct, id: string, logGroupName?: string): logs.LogGroup {
  return new logs.LogGroup(scope, id, {
    logGroupName,
    retention: logs.RetentionDays.THREE_MONTHS,
    removalPolicy: RemovalPolicy.DESTROY,
  });
}

/** A handler's bundle. With a project, also the ledger's SQL, the manifest and the data files. */
export function codeOf(scope: Construct, handler: HandlerName, project?: ParsedProject): lambda.Code {
  const tryBundle = (folder: string): boolean => {
    writeFileSync(join(folder, 'index.mjs'), bundleOf(handler));
    if (!project) return true;
    copyLedgerSql(folder);
    writeFileSync(join(folder, MANIFEST_FILE), JSON.stringify(project.manifest));
    for (const file of project.files) {
      cpSync(join(project.root, file), join(folder, PROJECT_FOLDER, file), { dereference: true });
    }
    return true;
  };
  return lambda.Code.fromAsset(MIGRATIONS, {
    assetHashType: AssetHashType.OUTPUT,
    bundling: {
      local: { tryBundle },
      // CDK demands an image, which is never pulled, and tells assets apart by options that it can serialise.
      image: DockerImage.fromRegistry('scratch'),
      command: [scope.node.path, handler],
    },
  });
}
