import { describe, expect, test } from 'vitest';
import { sha256 } from '../../../lib/files/text/hash.js';
import { ledgerApprovals } from '../../../lib/ledger/approvals.js';
import { findScope } from '../../../lib/ledger/scopes.js';
import { loadProject } from '../../../lib/project/load-project.js';
import { approve, revoke } from '../../../lib/reports/approvals/approve.js';
import { mirrorApprovals } from '../../../lib/reports/approvals/mirror.js';
import { appendRelayed } from '../../../lib/reports/approvals/relayed.js';
import { type ApprovalEvent, toApprovalRecord } from '../../../lib/stores/approvals/approval-event.js';
import type { ApprovalStore } from '../../../lib/stores/approvals/approval-store.js';
import { testDynamoApprovals } from '../../support/approval-stores.js';
import { describeWithMoto } from '../../support/aws.js';
import type { TestProject } from '../../support/project.js';
import { incomeStory, JANUARY, salesProject, salesReport } from '../../support/reports.js';

const request = { report: 'income', period: JANUARY, version: 2, by: 'sales', verified: false };

async function sessionOf({ root, database }: TestProject, approvals: ApprovalStore = ledgerApprovals(database)) {
  const project = await loadProject(root, { env: {}, vars: {} });
  const scope = await findScope(database, { project: project.manifest.project, targetSchema: 'analytics' });
  if (!scope) throw new Error('Nothing has run');
  return { database, approvals, scope, project };
}

describe('approvals', () => {
  test('show in all three views at once, and stay in the trail when revoked', async () => {
    const { annals, sql, cli, approved } = await incomeStory();
    await annals(
      'approve',
      'income',
      ' january  2022',
      '2022-02-03T17:00:00+01:00',
      '--by',
      'sales',
      '--comment',
      "It's closed",
    );
    expect(await sql('select distinct version from history.income where correct_version')).toEqual([['2']]);
    expect(await approved()).toEqual(['2']);
    const view =
      'select month_year, correct_version, comment, version, approved_by, verified from income_report_versions';
    expect(await sql(view.replace('from ', 'from analytics.'))).toEqual([
      [JANUARY, '02/03/22 16:00:00', "It's closed", '2', 'sales', 'false'],
    ]);

    await annals('revoke', 'income', JANUARY, '--by', 'audit');
    expect(await approved()).toEqual([]);
    expect((await cli('revoke', 'income', JANUARY)).stderr).toContain(
      'No version of income for January 2022 is approved',
    );
    const { approvals } = await annals('versions', 'income');
    expect(approvals).toMatchObject([
      { action: 'approve', sequence: 1, previous: null },
      { action: 'revoke', by: 'audit', version: 2, previous: approvals[0].hash },
    ]);
    await expect(sql('delete from annals.approvals')).rejects.toThrow('append-only');
  });

  test('several at once all land, in one order', async () => {
    const story = await incomeStory();
    const session = await sessionOf(story);
    const results = await Promise.all([1, 2, 3, 1, 2, 3].map((version) => approve(session, { ...request, version })));
    const order = results.map(({ approval }) => approval).sort((one, other) => one.sequence - other.sequence);
    expect(order.map(({ sequence }) => sequence)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(await story.approved()).toEqual([String(order[5]?.version)]);
  });

  test('a request sent again with its key adds nothing, even after a later one', async () => {
    const story = await incomeStory();
    const session = await sessionOf(story);
    const first = await approve(session, { ...request, idempotencyKey: 'a' });
    await revoke(session, { ...request, idempotencyKey: 'b' });
    expect(await revoke(session, { ...request, idempotencyKey: 'b' })).toMatchObject({ repeated: true });
    expect(await approve(session, { ...request, idempotencyKey: 'a' })).toEqual({ ...first, repeated: true });
    await expect(approve(session, { ...request, version: 3, idempotencyKey: 'a' })).rejects.toMatchObject({
      code: 'key_reused',
    });
    expect(await story.approved()).toEqual([]);
  });

  test('what cannot be recorded is refused, and the views go on working', async () => {
    const story = await incomeStory();
    const session = await sessionOf(story);
    const cases = [
      [{ comment: 'a\0b' }, 'bad_approval'],
      [{ comment: '\ud800' }, 'bad_approval'],
      [{ comment: 'x'.repeat(4001) }, 'bad_approval'],
      [{ by: '' }, 'bad_approval'],
      [{ version: 4 }, 'unknown_version'],
      [{ version: '02/30/22 08:00:00Z' }, 'unknown_version'],
      [{ period: 'Junkuary 2022' }, 'unknown_period'],
      [{ report: '__proto__' }, 'unknown_report'],
    ] as const;
    for (const [change, code] of cases)
      await expect(approve(session, { ...request, ...change })).rejects.toMatchObject({ code });
    const elsewhere = { ...session, approvals: { ...session.approvals, location: 'dynamodb:other' } };
    await expect(approve(elsewhere, request)).rejects.toMatchObject({ code: 'approvals_elsewhere' });
    expect(await story.approved()).toEqual([]);
  });

  test('a report can refuse authors whom nobody vouches for', async () => {
    const project = await salesProject(salesReport({ period: 'month', verified_approvals_only: true }));
    await project.build();
    expect((await project.cli('approve', 'sales', 'jan', '1')).stderr).toContain('AWS vouches for');
    const verified = {
      report: 'sales',
      period: ['jan'],
      version: 1,
      by: 'arn:aws:iam::123456789012:user/cfo',
      verified: true,
    };
    expect((await approve(await sessionOf(project), verified)).approval.verified).toBe(true);
  });

  test('nothing is added to a trail that was altered', async () => {
    const { annals, sql, cli } = await incomeStory();
    await annals('approve', 'income', JANUARY, '1', '--by', 'sales');
    await sql(
      `alter table annals.approvals disable trigger user; update annals.approvals set body = replace(body, 'sales', 'other')`,
    );
    expect((await cli('approve', 'income', JANUARY, '2')).stderr).toContain('Event 1 in the approvals of income');
  });
});

describeWithMoto('with DynamoDB as the record', () => {
  test('an approval whose reply was lost is mirrored by the next run, and not made twice', async () => {
    const approvals = await testDynamoApprovals();
    const story = await incomeStory({ stores: { approvals } });
    const session = await sessionOf(story, approvals);
    const losing: ApprovalStore = {
      ...approvals,
      append: (record) => approvals.append(record).then(() => Promise.reject(new Error('lost'))),
    };
    const keyed = { ...request, idempotencyKey: 'once' };
    await expect(approve({ ...session, approvals: losing }, keyed)).rejects.toThrow('lost');
    expect(await story.approved()).toEqual([]);
    await story.annals('build');
    expect(await story.approved()).toEqual(['2']);
    expect(await approve(session, keyed)).toMatchObject({ repeated: true, approval: { sequence: 1 } });
  });

  test('a record that lost events warns runs and refuses approvals', async () => {
    const approvals = await testDynamoApprovals();
    const story = await incomeStory({ stores: { approvals } });
    await story.annals('approve', 'income', JANUARY, '1');
    const session = await sessionOf(story, { ...(await testDynamoApprovals()), location: approvals.location });
    expect(await mirrorApprovals(session)).toEqual([expect.stringContaining('approvals_diverged')]);
    await expect(approve(session, request)).rejects.toMatchObject({ code: 'approvals_diverged' });
    expect(await story.approved()).toEqual(['1']);
  });

  test('a relayed event is taken only as an unverified approval of a real version', async () => {
    const approvals = await testDynamoApprovals();
    const story = await incomeStory({ stores: { approvals } });
    const session = await sessionOf(story, approvals);
    const { hash, ...first } = (await approve(session, request)).approval;
    const next: ApprovalEvent = { ...first, sequence: 2, previous: hash, key: 'next', periodTrail: sha256(hash) };
    for (const change of [
      { verified: true },
      { action: 'revoke' },
      { version: 3 },
      { previous: null },
      { sequence: 3 },
      { periodTrail: first.periodTrail },
      { at: '2020-01-01T00:00:00.000000Z' },
      { at: '2099-01-01T00:00:00.000000Z' },
    ] as const) {
      await expect(appendRelayed(session, toApprovalRecord({ ...next, ...change }))).rejects.toThrow();
    }
    expect(await appendRelayed(session, toApprovalRecord(next))).toBe(true);
    expect(await appendRelayed(session, toApprovalRecord(next))).toBe(true);
    expect(await appendRelayed(session, toApprovalRecord({ ...next, key: 'rival' }))).toBe(false);
  });
});
