import type { aws_rds as rds } from 'aws-cdk-lib';

/** `host:port`, by which OpenLineage knows a database. A cluster that was imported without them throws. */
export function addressOf(cluster: rds.IDatabaseCluster): string | undefined {
  try {
    return cluster.clusterEndpoint.socketAddress;
  } catch {
    return undefined;
  }
}
