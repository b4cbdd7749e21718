import { afterAll, expect, it } from 'vitest';
import { type Assembly, type Json, synthesize } from '../support/cloud-assembly.js';
import { deploy, describeDeployed } from '../support/deployment.js';
import { FAULTS, type Fault, injectFaults, type Plan } from '../support/faults/injector.js';
import { type Delivery, outcomeOf, playStory, STORY_PROJECT } from '../support/faults/story.js';
import { missingPermissions, needsOf } from '../support/iam-check.js';
import { scratchFolder } from '../support/scratch-folder.js';

/** ANNALS_TEST_FAULTS=all injects each fault at every call, which takes many minutes. Any other value is a seed. */
const SEED = process.env.ANNALS_TEST_FAULTS || '1';
const HOUR = 3_600_000;

/** Injects one of `faults` at about `share` of the calls. */
const some =
  (share: number, faults: readonly Fault[]): Plan =>
  (possible, draw) => {
    const choices = possible.filter((fault) => faults.includes(fault));
    return choices[Math.floor((draw / share) * choices.length)];
  };

describeDeployed('three nights and their approvals, through the handlers', () => {
  let assembly: Assembly | undefined;
  let undisturbed: ReturnType<typeof play> | undefined;
  afterAll(() => assembly?.remove());

  async function play(plan: Plan, delivery: Delivery = {}) {
    assembly ??= synthesize(scratchFolder(STORY_PROJECT));
    const aws = await deploy(assembly);
    const injector = injectFaults(aws, plan, SEED);
    await playStory(aws, injector, delivery);
    const outcome = await outcomeOf(aws);
    return { ...injector, outcome, cloud: aws.cloud(), calls: aws.gateway.calls };
  }

  function clean() {
    undisturbed ??= play(() => undefined);
    return undisturbed;
  }

  async function survive(plan: Plan, delivery?: Delivery) {
    const expected = await clean();
    const { outcome, injections } = await play(plan, delivery);
    // A recovery comes to a call by another way, so coverage is counted by the step and the call alone.
    const kindOf = (place: string) => place.replace(/\n.*\n.*\n/, ' ');
    const kinds = new Set([...expected.places].map(kindOf));
    const reached = new Set(injections.map(({ place }) => kindOf(place)).filter((kind) => kinds.has(kind)));
    const tally = (key: 'fault' | 'service') =>
      [...new Set(injections.map((injection) => injection[key]))]
        .map((value) => `${injections.filter((injection) => injection[key] === value).length} ${value}`)
        .join(', ');
    console.info(
      `${injections.length} faults (${tally('fault')}; ${tally('service')}), ` +
        `at ${reached.size} of the ${kinds.size} distinct calls among the clean run's ${expected.callCount()}`,
    );
    expect(outcome).toEqual(expected.outcome);
    return injections;
  }

  it('leave this when nothing goes wrong', { timeout: 600_000 }, async () => {
    const { outcome } = await clean();
    expect(outcome).toMatchObject({
      audit: { status: 'success', warnings: [], nodes: [{ status: 'pass', warnings: [] }] },
      totals: ['2 1', '3 2', '4 3'],
      report: ['feb 1 12 false', 'feb 2 28 false', 'jan 1 4 false', 'jan 2 20 true', 'jan 3 34 false'],
      approvals: ['1 approve jan 1', '2 approve feb 1', '3 approve jan 2', '4 revoke feb 1'].map((start) =>
        expect.stringMatching(`^${start} `),
      ),
      mirrored: ['4'],
      unfinished: [],
      pending: [],
    });
  });

  it('need each permission that the check weighs, so that it would notice one missing', {
    timeout: 600_000,
  }, async () => {
    const { cloud, calls } = await clean();
    const needs = calls.flatMap((call) => (call.caller ? needsOf(cloud, call) : []));
    const actions = [...new Set(needs.map(({ action }) => action))].sort();
    expect(actions).toEqual(
      expect.arrayContaining(['dynamodb:PutItem', 'kms:GenerateDataKey', 'lambda:InvokeFunction', 's3:PutObject']),
    );
    const changed = (change: (statement: Json) => Json) =>
      missingPermissions({ ...cloud, statementsOf: (role) => cloud.statementsOf(role).map(change) }, calls).join();
    for (const action of actions) {
      const without = (statement: Json) => ({
        ...statement,
        Action: [statement.Action].flat().filter((own) => own !== action),
      });
      expect(changed(without)).toContain(`may not ${action} on`);
    }
    const elsewhere = (statement: Json) => JSON.parse(JSON.stringify(statement).replaceAll('/annals/*', '/other/*'));
    expect(changed(elsewhere)).toContain('may not s3:PutObject on');
  });

  it('leave the same after a sample of every fault', { timeout: 600_000 }, async () => {
    const slow: Fault[] = ['outage', 'kill'];
    const quick = FAULTS.filter((fault) => !slow.includes(fault));
    const injections = await survive(
      (possible, draw) => some(0.02, slow)(possible, draw) ?? some(0.25, quick)(possible, draw),
    );
    expect(new Set(injections.map(({ fault }) => fault)).size).toBeGreaterThanOrEqual(quick.length);
  });

  it('leave the same when events come twice, and runs go on in the state machine', { timeout: 600_000 }, async () => {
    const injections = await survive(some(0.05, ['throttling', 'time-out', 'resuming']), {
      duplicates: true,
      shortOfTime: true,
    });
    expect(injections).not.toEqual([]);
  });

  for (const fault of SEED === 'all' ? FAULTS.filter((kind) => kind !== 'kill') : []) {
    it(`leave the same after ${fault} at every call`, { timeout: HOUR }, async () => {
      expect(await survive(some(1, [fault]))).not.toEqual([]);
    });
  }
});
