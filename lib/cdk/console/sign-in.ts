import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { readOidcSettings } from '../../console/server/settings.js';
import { messageOf } from '../../errors.js';
import { badProps } from '../bad-props.js';
import type { Storage } from '../storage.js';
import type { ConsoleProps, OidcProps } from './props.js';
import { APPROVERS_GROUP, createPoolClient } from './user-pool.js';

/** Lambda allows 4 KB for all variables, and the others take about 1. */
const MOST_BYTES = 2_500;

/** The variables that set up the console's sign-in, less its address and its secrets. */
export function signInVariables(
  scope: Construct,
  { userPool }: Storage,
  props: ConsoleProps,
  callbackUrl: string,
): Record<string, string> {
  const oidc: Partial<OidcProps> | undefined = userPool
    ? {
        issuer: userPool.userPoolProviderUrl,
        clientId: createPoolClient(scope, userPool, callbackUrl),
        groupsClaim: 'cognito:groups',
      }
    : props.oidc;
  const { viewers = userPool && ['*'], approvers = userPool && [`group:${APPROVERS_GROUP}`] } = props;
  const settings = {
    ISSUER: oidc?.issuer,
    CLIENT_ID: oidc?.clientId,
    SCOPES: oidc?.scopes,
    NAME_CLAIM: oidc?.nameClaim,
    GROUPS_CLAIM: oidc?.groupsClaim,
    VIEWERS: viewers,
    APPROVERS: approvers,
  };
  const variables = Object.fromEntries(
    Object.entries(settings).flatMap(([name, value]) =>
      value?.length ? [[`ANNALS_CONSOLE_${name}`, `${value}`]] : [],
    ),
  );
  const fault = faultOf(variables);
  if (fault) throw badProps(scope, fault);
  return variables;
}

/** The function would find the same fault, but only once it is deployed. */
function faultOf(variables: Readonly<Record<string, string>>): string | undefined {
  if (Buffer.byteLength(JSON.stringify(variables)) > MOST_BYTES) {
    return "console.viewers and console.approvers are too long for a function's environment. Name a group or a domain.";
  }
  // Every variable takes a URL, which stands for a value that only the deployment knows.
  const known = Object.entries(variables).map(([name, text]) => [
    name,
    Token.isUnresolved(text) ? 'https://later.invalid' : text,
  ]);
  try {
    readOidcSettings(Object.fromEntries(known));
    return undefined;
  } catch (error) {
    return messageOf(error).replace(/ANNALS_CONSOLE_(\w+)/g, (_, name: string) => propOf(name));
  }
}

function propOf(variable: string): string {
  const name = variable.toLowerCase().replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase());
  return ['viewers', 'approvers'].includes(name) ? `console.${name}` : `console.oidc.${name}`;
}
