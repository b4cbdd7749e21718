import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Annals } from '../../lib/cdk/index.js';
import { type Json, resolveAssembly, STACK_ID, testApp } from '../support/cloud-assembly.js';
import { isProtected, prerequisitesIn, startRollbacks } from '../support/cloudformation.js';
import { missingPermissions } from '../support/iam-check.js';

describe('a deployment that fails, in a stack like that of annals init', () => {
  const { app, folder, remove } = testApp();
  afterAll(remove);
  const stack = new Stack(app, 'Annals', { terminationProtection: true });
  const history = new Annals(stack, 'History', { project: 'examples/shop', console: true });
  // This names the function's role in the key's policy, which must make no cycle.
  history.loaderSecret?.grantRead(history.runFunction);
  const resources: Record<string, Json> = Template.fromStack(stack).toJSON().Resources;
  const cloud = resolveAssembly({ folder }, 'test');
  const prerequisites = prerequisitesIn(resources);
  const all = [...prerequisites.keys()];
  const needs = (id: string) => [...(prerequisites.get(id) ?? [])];
  const everythingGuarded = [
    STACK_ID,
    ...['DynamoDB::Table', 'RDS::DBCluster', 'Cognito::UserPool'].map((type) => cloud.ofType(type)[0]?.ref),
  ];
  const allButThePool = everythingGuarded.slice(0, -1);

  async function cloudFormation() {
    const rollbacks = await startRollbacks(cloud, resources, async (event) => {
      const { handler } = await import('../../lambdas/rollback.js');
      return handler(event, { getRemainingTimeInMillis: () => 300_000 } as Json);
    });
    // The function's clients keep the endpoint that they first used.
    vi.resetModules();
    onTestFinished(() => expect(missingPermissions(cloud, rollbacks.calls)).toEqual([]));
    return rollbacks;
  }

  it('leaves nothing behind at its first creation, whichever resource fails', async () => {
    const { rollBack } = await cloudFormation();
    const stores = all.filter((id) => isProtected(resources[id]));
    const failing = all.filter((id) => !id.includes('Rollback') && resources[id].Type !== 'AWS::IAM::Role');
    // At worst a protected store that does not wait for the failing resource has just been made.
    const moments = failing.map((id) => {
      const made = stores.filter((store) => store !== id && !needs(store).includes(id));
      return [...new Set([...needs(id), ...made.flatMap((store) => [...needs(store), store])])];
    });
    const distinct = new Map(moments.map((ids) => [`${ids.filter((id) => id.includes('Storage')).sort()}`, ids]));
    for (const created of [...distinct.values(), all])
      expect(await rollBack({ created })).toEqual({ left: [], guarded: [] });
  });

  it('keeps the stores and their key once a run has archived something', async () => {
    const { rollBack } = await cloudFormation();
    const { left, guarded } = await rollBack({ created: all, archiveHasObjects: true });
    expect(guarded).toEqual(allButThePool);
    expect(left).toEqual(
      expect.arrayContaining(['AWS::RDS::DBCluster', 'AWS::DynamoDB::Table', 'AWS::S3::Bucket', 'AWS::KMS::Key']),
    );
  });

  it('takes back a pool that was added later, unless it has users, and nothing else', async () => {
    const { rollBack } = await cloudFormation();
    const created = all.filter((id) => /Users|Pool|pool/.test(id));
    const failure = { earlier: all.filter((id) => !created.includes(id)), created, archiveHasObjects: true };
    expect(await rollBack(failure)).toEqual({ left: [], guarded: allButThePool });
    expect((await rollBack({ ...failure, poolHasUsers: true })).guarded).toEqual(everythingGuarded);
  });

  it('takes back a construct that was added to a stack, and leaves the stack protected', async () => {
    const { rollBack } = await cloudFormation();
    expect(await rollBack({ earlier: [], created: all })).toEqual({ left: [], guarded: [STACK_ID] });
  });

  it('lifts nothing when it was the upgrade from a release that had the stores and not the function', async () => {
    const { rollBack } = await cloudFormation();
    const created = all.filter((id) => id.includes('Rollback'));
    const earlier = all.filter((id) => !created.includes(id));
    expect(await rollBack({ earlier, created })).toEqual({ left: [], guarded: everythingGuarded });
  });

  it('is the only time that the function lifts anything', async () => {
    const { imitateRollback } = await cloudFormation();
    for (const status of [
      'CREATE_IN_PROGRESS',
      'CREATE_COMPLETE',
      'CREATE_FAILED',
      'DELETE_IN_PROGRESS',
      'ROLLBACK_FAILED',
    ]) {
      expect((await imitateRollback(status)).guarded, status).toEqual(everythingGuarded);
    }
  });
});
