import { CustomResource, Duration } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import type { LoginsRequest } from '../aws/logins.js';
import type { DatabaseAccess } from './cluster.js';
import { codeOf, createFunction } from './functions.js';
import { allowDatabase, allowSecret } from './grants.js';
import type { Storage } from './storage.js';

/** Makes the database roles of a cluster of our own. Only this function may use the master secret. */
export class Logins extends Construct {
  constructor(
    scope: Construct,
    storage: Storage,
    { master, loader, reader }: NonNullable<DatabaseAccess['logins']>,
    ofConsole?: { readonly login: ISecret; readonly trackedSchema: string },
  ) {
    super(scope, 'Logins');
    const { cluster, database, secret } = storage.access;
    const provider = createFunction(this, 'Function', {
      description: 'annals: creates the database roles at deployment',
      code: codeOf(this, 'logins'),
      timeout: Duration.minutes(10),
    });
    allowDatabase(provider, storage, master);
    for (const login of [secret, loader, reader]) allowSecret(provider, login);
    if (ofConsole) allowSecret(provider, ofConsole.login);

    const properties: LoginsRequest = {
      ClusterArn: cluster.clusterArn,
      Database: database,
      MasterSecretArn: master.secretArn,
      RunSecretArn: secret.secretArn,
      LoaderSecretArn: loader.secretArn,
      ReaderSecretArn: reader.secretArn,
      ...(ofConsole && { Console: { SecretArn: ofConsole.login.secretArn, TrackedSchema: ofConsole.trackedSchema } }),
    };
    const resource = new CustomResource(this, 'Resource', {
      resourceType: 'Custom::AnnalsLogins',
      serviceToken: provider.functionArn,
      serviceTimeout: Duration.minutes(15),
      // Raise the revision when the grants change, so that deployed clusters get them.
      properties: { ...properties, Revision: '1' },
    });
    // The cluster's ARN exists before its instance does.
    resource.node.addDependency(cluster);
  }
}
