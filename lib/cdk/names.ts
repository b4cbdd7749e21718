import { Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { sha256 } from '../files/text/hash.js';

/** Tells a construct from every other in the account and region. Stateful resources are named by it: never change it. */
export function shortId(scope: Construct): string {
  const stacks = scope.node.scopes.filter(Stack.isStack).map(({ stackName }) => stackName);
  return sha256([...stacks.filter((name) => !Token.isUnresolved(name)), scope.node.path].join('\n')).slice(0, 10);
}

/** The ids from below the stack down to the construct. */
export function pathInStack(scope: Construct): string[] {
  const { scopes } = scope.node;
  return scopes.slice(scopes.indexOf(Stack.of(scope)) + 1).map(({ node }) => node.id);
}

/** The name that people see in metrics, alarms and events, such as `Data-History`. */
export function deploymentName(scope: Construct): string {
  const { stackName } = Stack.of(scope);
  const parts = Token.isUnresolved(stackName) ? [shortId(scope)] : [stackName];
  const name = [...parts, ...pathInStack(scope)].join('-').replace(/[^\w-]/g, '');
  return name.length <= 60 ? name : `${name.slice(0, 49)}-${shortId(scope)}`;
}
