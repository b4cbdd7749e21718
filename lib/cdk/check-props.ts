import type { Construct } from 'constructs';
import { UsageError } from '../errors.js';
import { didYouMean } from '../text/suggest.js';
import type { AnnalsProps, Capacity, LineageProps } from './props.js';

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
  bucket: true,
  archivePrefix: true,
  objectLockRetention: true,
  encryptionKey: true,
  transferConnections: true,
  transferVpc: true,
  transferVpcSubnets: true,
  lineage: true,
  alarmTopic: true,
};
const CAPACITY: Names<Capacity> = { minAcu: true, maxAcu: true, pauseAfter: true };
const LINEAGE: Names<LineageProps> = { url: true, endpoint: true, namespace: true, apiKey: true };

/** For apps in JavaScript, such as the one that `init` writes, where no compiler sees a missing or misspelt prop. */
export function checkPropNames(scope: Construct, props: AnnalsProps | undefined): void {
  const fault =
    misspelt(props, PROPS) ??
    misspelt(props?.capacity, CAPACITY) ??
    misspelt(props?.lineage, LINEAGE) ??
    (typeof props?.project === 'string' ? undefined : "It needs the dbt project's folder, as in { project: '.' }.");
  if (fault) throw new UsageError('bad_props', `${scope.node.path}: ${fault}`);
}

/** A name that resembles none is let through, since apps often hand on their stack's props whole. */
function misspelt(given: object | undefined, known: object): string | undefined {
  const names = Object.keys(known);
  const typo = Object.keys(given ?? {}).find((name) => !names.includes(name) && didYouMean(name, names));
  return typo && `There is no prop ${typo}.${didYouMean(typo, names)}`;
}
