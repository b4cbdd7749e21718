import { ArnFormat, aws_rds as rds, Stack, Validations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { z } from 'zod';
import { sha256 } from '../files/text/hash.js';
import { badProps } from './bad-props.js';
import type { Backup } from './props.js';
import { resourcesOf } from './resources-of.js';

const name = z.string().regex(/^[A-Za-z][\w:.-]*$/);
const backupSchema = z.union([
  z.strictObject({ snapshot: name }),
  z.strictObject({
    cluster: name,
    time: z.iso
      .datetime({ offset: true })
      .transform((time) => new Date(time))
      .optional(),
  }),
]);

/**
 * Takes the place of the deployment's cluster, in its subnets and security group. It and its writer have logical ids of
 * their own, so the earlier ones leave the stack, and are retained.
 */
export class RestoredCluster extends rds.DatabaseCluster {
  readonly #name: string;

  constructor(scope: Construct, id: string, props: rds.DatabaseClusterProps, backup: Backup) {
    const source = sourceOf(scope, backup);
    const mark = sha256(JSON.stringify(source)).slice(0, 8);
    const clusterIdentifier = `${props.clusterIdentifier}-${mark}`;
    super(scope, id, { ...props, clusterIdentifier, defaultDatabaseName: undefined });
    this.#name = clusterIdentifier;
    for (const resource of resourcesOf(this)) {
      if (!(resource instanceof rds.CfnDBCluster || resource instanceof rds.CfnDBInstance)) continue;
      resource.overrideLogicalId(Stack.of(this).getLogicalId(resource) + mark);
    }
    // The backup has the name and the version. CloudFormation then sets the master's password and turns the Data API on.
    Object.assign(this.node.defaultChild ?? {}, source, { masterUsername: undefined, engineVersion: undefined });
    for (const rule of ['F3021', 'W3689']) {
      Validations.of(this).acknowledge({
        id: `CloudFormation-Validate::${rule}`,
        reason: "After a restore, CloudFormation's handler sets the master's password, and needs no name for it.",
      });
    }
  }

  /** Spelt out, because an export that another stack imports could not change at the next restore. */
  override get clusterArn(): string {
    return Stack.of(this).formatArn({
      service: 'rds',
      resource: 'cluster',
      resourceName: this.#name,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
  }
}

/** The cluster is named after this, so it must never change for the same backup. */
function sourceOf(scope: Construct, given: Backup): rds.CfnDBClusterProps {
  const backup = backupSchema.safeParse(given).data;
  if (!backup) {
    throw badProps(
      scope,
      'restoreFrom is {"snapshot": "NAME"}, or {"cluster": "NAME", "time": "2030-01-31T02:00:00Z"}. ' +
        'Write the names out. The time needs its zone, and without a time the restore is to the latest.',
    );
  }
  if ('snapshot' in backup) return { snapshotIdentifier: backup.snapshot };
  return {
    sourceDbClusterIdentifier: backup.cluster,
    restoreType: 'full-copy',
    ...(backup.time ? { restoreToTime: backup.time.toISOString() } : { useLatestRestorableTime: true }),
  };
}
