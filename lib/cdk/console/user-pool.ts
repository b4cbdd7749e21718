import { aws_cognito as cognito, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { acknowledge } from '../acknowledge.js';
import { shortId } from '../names.js';

export const APPROVERS_GROUP = 'approvers';

/** The people who may sign in. Approvals name them by their address, so only an administrator sets it, and only once. */
export function createUserPool(scope: Construct): cognito.UserPool {
  const pool = new cognito.UserPool(scope, 'Users', {
    featurePlan: cognito.FeaturePlan.ESSENTIALS,
    selfSignUpEnabled: false,
    signInAliases: { email: true },
    signInCaseSensitive: false,
    standardAttributes: { email: { required: true, mutable: false } },
    accountRecovery: cognito.AccountRecovery.EMAIL_ONLY,
    mfa: cognito.Mfa.REQUIRED,
    mfaSecondFactor: { otp: true, sms: false },
    passwordPolicy: {
      minLength: 12,
      requireLowercase: true,
      requireUppercase: true,
      requireDigits: true,
      requireSymbols: true,
    },
    userInvitation: { emailSubject: 'Your password for the annals console' },
    deletionProtection: true,
  });
  pool.addGroup('Approvers', {
    groupName: APPROVERS_GROUP,
    description: 'May sign the reports that list no approvers of their own',
  });
  acknowledge(pool, { COG8: 'Every sign-in needs a second factor. For threat protection, bring your own issuer.' });
  return pool;
}

/** Gives the pool its sign-in pages and a client for the console, and returns the client's id. */
export function createPoolClient(scope: Construct, userPool: cognito.IUserPool, callbackUrl: string): string {
  const domain = new cognito.UserPoolDomain(scope, 'Domain', {
    userPool,
    // All accounts of a region share these names.
    cognitoDomain: { domainPrefix: `annals-${shortId(scope)}-${Stack.of(scope).account}` },
    // The classic pages ignore prompt=login, so whoever signed out would be let in again without a password.
    managedLoginVersion: cognito.ManagedLoginVersion.NEWER_MANAGED_LOGIN,
  });
  const { userPoolClientId: clientId } = new cognito.UserPoolClient(scope, 'Client', {
    userPool,
    // The sign-in pages offer only what is allowed here. It opens Cognito's API too, whose tokens the console never takes,
    // and which can change neither the address nor the groups.
    authFlows: { userPassword: true },
    oAuth: {
      flows: { authorizationCodeGrant: true },
      scopes: [cognito.OAuthScope.OPENID, cognito.OAuthScope.EMAIL],
      callbackUrls: [callbackUrl],
    },
    supportedIdentityProviders: [cognito.UserPoolClientIdentityProvider.COGNITO],
    preventUserExistenceErrors: true,
  });
  new cognito.CfnManagedLoginBranding(scope, 'Branding', {
    userPoolId: userPool.userPoolId,
    clientId,
    useCognitoProvidedValues: true,
  }).node.addDependency(domain);
  return clientId;
}
