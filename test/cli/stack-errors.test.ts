import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type AwsReply, errorReply, startGateway } from '../support/aws-gateway.js';
import { cliAgainst, describeStacks, queryError } from '../support/stack-services.js';

const NAMES =
  `Deployment Project TargetSchema RunFunctionName ApprovalsFunctionName ApprovalsUrl StateMachineArn ClusterArn
  SecretArn Database BucketName ArchivePrefix ApprovalsTableName TopicArn DeadLetterQueueUrl`.split(/\s+/);
const outputsOf = (prefix: string) =>
  Object.fromEntries(NAMES.map((name) => [prefix + name, `${prefix}${name}-value`]));
const STACKS = { Annals: outputsOf(''), AnnalsStateful: {}, Data: { ...outputsOf('Sales'), ...outputsOf('Staff') } };

/** An account whose caller may describe stacks, and do nothing else. */
async function account(reply?: AwsReply) {
  const gateway = await startGateway(
    async (call) =>
      reply ??
      (call.service === 'cloudformation' ? describeStacks(call, STACKS) : errorReply(403, 'AccessDeniedException')),
  );
  onTestFinished(gateway.stop);
  return { ...cliAgainst(gateway.url), calls: gateway.calls };
}

const refusal = (text: string, status = 2) => ({ status, output: expect.stringContaining(text) });

describe('--stack', () => {
  it('refuses what names another database, archive or parse, before any call', async () => {
    const { cli, calls } = await account();
    for (const flag of ['--db', '--archive', '--vars', '--target', '--profile', '--profiles-dir']) {
      const { status, output } = await cli('build', '--stack', 'Annals', flag, 'x');
      expect([status, output]).toEqual([2, expect.stringMatching(`--stack.*cannot be used with.*${flag} `)]);
    }
    expect(await cli('runs', '--stack', '')).toMatchObject(refusal('the name of a CloudFormation stack'));
    expect(calls).toEqual([]);
  });

  it('refuses what a payload may not carry, and invokes nothing', async () => {
    const { cli, calls } = await account();
    for (const flag of [
      '--at=2026-01-01',
      '--full-refresh',
      '--fail-fast',
      '--store-failures',
      '--indirect-selection=eager',
    ]) {
      expect(await cli('build', '--stack', 'Annals', flag)).toMatchObject(
        refusal(`cannot take ${flag.split('=')[0]}:`),
      );
    }
    expect(await cli('seed', '--stack', 'Annals', '--run-key', 'a b')).toMatchObject(refusal('runKey: must be'));
    for (const command of ['approve r p 1 --by=me', 'revoke r p --at=2026-01-01']) {
      expect(await cli(...command.split(' '), '--stack', 'Annals')).toMatchObject(refusal('AWS says who decides'));
    }
    expect(calls.filter(({ service }) => service !== 'cloudformation')).toEqual([]);
  });

  it('says which stack or deployment to name', async () => {
    const { cli } = await account();
    expect(await cli('runs', '--stack', 'Nope')).toMatchObject(refusal('no stack Nope in us-east-1'));
    expect(await cli('runs', '--stack', 'AnnalsStateful')).toMatchObject(refusal('--stack Annals\n'));
    for (const name of ['Data', 'Data/Other']) {
      expect(await cli('runs', '--stack', name)).toMatchObject(refusal('--stack Data/Sales, or --stack Data/Staff'));
    }
  });

  it('names the right that is missing', async () => {
    const { cli } = await account();
    expect(await cli('runs', '--stack', 'Data/Staff')).toMatchObject(
      refusal('lambda:GetFunction on the function StaffRunFunctionName-value', 1),
    );
    expect(await cli('build', '--stack', 'Annals')).toMatchObject(refusal('the right lambda:InvokeFunction', 1));
    const denied = await account(queryError(403, 'AccessDenied', 'Not authorized'));
    expect(await denied.cli('runs', '--stack', 'Annals')).toMatchObject(refusal('cloudformation:DescribeStacks', 1));
  });

  it('asks for a region, and for credentials that are missing or expired', async () => {
    const { cli } = await account(queryError(403, 'ExpiredToken', 'The security token is expired'));
    expect(await cli('runs', '--stack', 'Annals')).toMatchObject(refusal('valid AWS credentials: The security token'));
    // The last source of credentials, the instance's metadata, is switched off in every test.
    for (const name of Object.keys(process.env)) {
      if (/^AWS_(ACCESS|SECRET|CONTAINER|WEB_IDENTITY|PROFILE)/.test(name)) vi.stubEnv(name, undefined);
    }
    expect(await cli('runs', '--stack', 'Annals')).toMatchObject(refusal('valid AWS credentials: Could not load'));
    for (const name of ['AWS_REGION', 'AWS_DEFAULT_REGION']) vi.stubEnv(name, undefined);
    expect(await cli('runs', '--stack', 'Annals')).toMatchObject(refusal('Set AWS_REGION'));
  });
});
