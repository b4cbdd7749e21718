import { Annotations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { didYouMean } from '../../files/text/suggest.js';
import { badProps } from '../bad-props.js';
import { type ConsoleProps, consolePropsOf, type OidcProps } from '../console/props.js';
import type { AnnalsProps, Capacity, LineageProps } from '../props.js';

type Names<Props> = Record<keyof Props, true>;

const PROPS: Names<AnnalsProps> = {
  project: true,
  vars: true,
  targetName: true,
  targetSchema: true,
  cluster: true,
  secret: true,
  database: true,
  vpc: true,
  vpcSubnets: true,
  capacity: true,
  restoreFrom: true,
  glue: true,
  bucket: true,
  archivePrefix: true,
  objectLockRetention: true,
  encryptionKey: true,
  transferConnections: true,
  transferVpc: true,
  transferVpcSubnets: true,
  envSecrets: true,
  lineage: true,
  alarmTopic: true,
  console: true,
};
const CAPACITY: Names<Capacity> = { minAcu: true, maxAcu: true, pauseAfter: true };
const LINEAGE: Names<LineageProps> = { url: true, endpoint: true, namespace: true, apiKey: true };
const CONSOLE: Names<ConsoleProps> = { oidc: true, viewers: true, approvers: true, secret: true, domainName: true };
const OIDC: Names<OidcProps> = {
  issuer: true,
  clientId: true,
  clientSecret: true,
  scopes: true,
  nameClaim: true,
  groupsClaim: true,
};

/** For apps in JavaScript, such as the one that `init` writes, where no compiler sees a missing or misspelt prop. */
export function checkPropNames(scope: Construct, props: AnnalsProps | undefined): void {
  const typos = [
    ...misspelt(props, PROPS),
    ...misspelt(props?.capacity, CAPACITY),
    ...misspelt(props?.lineage, LINEAGE),
    ...misspelt(consolePropsOf(props?.console), CONSOLE),
    ...misspelt(consolePropsOf(props?.console)?.oidc, OIDC),
  ];
  if (typeof props?.project !== 'string') {
    const fault = ["It needs the dbt project's folder, as in { project: '.' }.", ...typos].join(' ');
    throw badProps(scope, fault);
  }
  // No error, since apps often hand on their stack's props whole.
  for (const typo of typos) Annotations.of(scope).addWarningV2('annals:unknownProp', typo);
}

/** Tells of the names that resemble a prop that was not given. */
function misspelt(given: object | undefined, known: object): string[] {
  const names = Object.keys(given ?? {});
  const missing = Object.keys(known).filter((name) => !names.includes(name));
  return names.flatMap((name) => {
    const suggestion = Object.hasOwn(known, name) ? '' : didYouMean(name, missing);
    return suggestion ? `There is no prop ${name}.${suggestion}` : [];
  });
}
