import { CfnResource } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

export function resourcesOf(scope: Construct): CfnResource[] {
  return scope.node.findAll().filter(CfnResource.isCfnResource);
}
