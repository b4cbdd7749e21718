import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { deploymentsIn, type Outputs } from '../../aws/outputs.js';
import { messageOf, UsageError } from '../../errors.js';
import { explainAws } from './aws-errors.js';

const STACK = /^([A-Za-z][A-Za-z0-9-]{0,127})(?:\/(.+))?$/;

/** `name` is a stack's, with a construct's path after it if the stack holds several: `Data/History`. */
export async function findOutputs(name: string): Promise<Outputs> {
  const [, StackName, path] = STACK.exec(name) ?? [];
  if (!StackName) {
    throw new UsageError(
      'bad_usage',
      `--stack takes the name of a CloudFormation stack, such as Annals, not "${name}".`,
    );
  }
  const deployments = deploymentsIn(await outputsOf(StackName));
  const [only, another] = deployments.values();
  if (!only) {
    const advice = StackName.endsWith('Stateful')
      ? `Name the stack with the functions: --stack ${StackName.replace(/Stateful$/, '')}`
      : 'Name a stack that has them, or wait until its deployment has ended.';
    throw new UsageError('unknown_stack', `The stack ${StackName} lacks the outputs of annals. ${advice}`);
  }
  const found = path === undefined ? !another && only : deployments.get(path.replace(/[^A-Za-z0-9]/g, ''));
  if (found) return found;
  const names = [...deployments.keys()].map((prefix) => `--stack ${StackName}${prefix && `/${prefix}`}`);
  throw new UsageError('unknown_stack', `Name one deployment of the stack ${StackName}: ${names.join(', or ')}`);
}

async function outputsOf(StackName: string): Promise<Record<string, string>> {
  const client = new CloudFormationClient({ requestHandler: { connectionTimeout: 5_000, socketTimeout: 15_000 } });
  const { Stacks = [] } = await client.send(new DescribeStacksCommand({ StackName })).catch(async (error) => {
    if (!messageOf(error).endsWith('does not exist')) {
      return explainAws('cloudformation:DescribeStacks', `the stack ${StackName}`)(error);
    }
    throw new UsageError(
      'unknown_stack',
      `This account has no stack ${StackName} in ${await client.config.region()}. Check AWS_PROFILE and AWS_REGION.`,
    );
  });
  return Object.fromEntries(
    (Stacks[0]?.Outputs ?? []).map(({ OutputKey = '', OutputValue = '' }) => [OutputKey, OutputValue]),
  );
}
