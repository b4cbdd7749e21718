import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ledgerApprovals } from '../../../lib/ledger/approvals.js';
import { loadProject } from '../../../lib/project/load-project.js';
import { approve, reject, revoke } from '../../../lib/reports/approvals/approve.js';
import { type DecisionRequest, decide } from '../../../lib/reports/approvals/decide.js';
import { mirrorReport } from '../../../lib/reports/approvals/mirror.js';
import { appendRelayed } from '../../../lib/reports/approvals/relayed.js';
import { readApprovalStates } from '../../../lib/reports/approvals/states.js';
import { findReport } from '../../../lib/reports/report-table.js';
import { retire } from '../../../lib/retirement/retire.js';
import { openCheckedSession } from '../../../lib/run/open-session.js';
import { toApprovalRecord } from '../../../lib/stores/approvals/approval-event.js';
import type { ApprovalStore } from '../../../lib/stores/approvals/approval-store.js';
import { folderArchive } from '../../../lib/stores/objects/folder-archive.js';
import { testDynamoApprovals } from '../../support/approval-stores.js';
import { describeWithMoto } from '../../support/aws.js';
import { CURRENT_SALES, salesProject, salesReport, totals } from '../../support/reports.js';

const ROLE = 'arn:aws:iam::123456789012:role/finance/Controller';
const sessionOfRole = (name: string) => `arn:aws:sts::123456789012:assumed-role/Controller/${name}`;
const RULES = { approvers: ['ann', 'Bob', { name: 'cy', aliases: ROLE }], quorum: 2 };

/** The reports `sales` and `costs`, on one model. */
function reports(rules: object, ofCosts: object = rules) {
  const report = { model: 'totals', period: 'month' };
  const declared = { sales: { ...report, approvals: 'signed', ...rules }, costs: { ...report, ...ofCosts } };
  return { 'annals.yml': JSON.stringify({ reports: declared }) };
}

async function closing({ versions = 1, approvals }: { versions?: number; approvals?: ApprovalStore } = {}) {
  const project = await salesProject(
    { ...reports(RULES), ...totals(`select id, month, item, amount from ${CURRENT_SALES}`) },
    { stores: approvals && { approvals } },
  );
  for (let version = 1; version <= versions; version++) {
    await project.sql('update app.sales set amount = amount + 1');
    await project.build();
  }
  const { database, root, cli, sql } = project;
  return {
    ...project,
    session: async () =>
      openCheckedSession(await loadProject(root, { env: {}, vars: {} }), {
        database,
        approvals: approvals ?? ledgerApprovals(database),
      }),
    /** What a command prints, as in `as('ann', 'approve sales jan 1')`. */
    as: async (by: string, command: string) => (await cli(...command.split(' '), '--by', by)).output,
    approved: async () =>
      (
        await sql(`
          select concat_ws(' ', name, annals.period_name(period), version, approved_by)
          from annals.approved_versions join annals.tables on id = table_id order by 1`)
      ).flat(),
  };
}

describe('a report with approvers', () => {
  test('needs different listed people on one version, and keeps an approval when its rules change', async () => {
    const { as, approved, write, annals, cli, session, root } = await closing({ versions: 2 });
    expect(await as('eve', 'approve sales jan 1')).toContain('eve is not an approver of sales');
    expect(await as('ann', 'approve sales jan 1')).toContain(
      'signed by ann. It is not approved yet, and awaits Bob or cy.',
    );
    await as(' ANN', 'approve sales jan 1');
    await as(sessionOfRole('a'), 'approve sales jan 2');
    await as(sessionOfRole('b'), 'approve sales jan 2');
    await as('cy', 'approve sales jan 2');
    expect(await approved()).toEqual([]);
    expect((await cli('versions', 'sales')).stdout).toContain('signed by cy, awaiting ann or Bob');
    expect(await as('bob', 'approve sales jan 1')).toContain('now the correct one, approved by ann and Bob.');
    expect(await as('cy', 'approve sales jan 1')).toContain('was already approved by ann and Bob');
    expect(await as('cy', 'reject sales jan 1')).toContain('Revoke the approval first');
    expect(await as('eve', 'revoke sales jan')).toContain('not an approver');
    expect(await as('eve', 'reject sales jan 2')).toContain('not an approver');
    expect(await as('eve', 'retire sales --reason gone --yes')).toContain('not an approver');

    // cy's signature on version 2 no longer counts, and a lower quorum approves nothing by itself.
    write(reports({ approvers: ['ann', 'dee'], quorum: 2 }));
    await as('ann', 'approve sales jan 2');
    write(reports({ approvers: ['ann', 'dee'], quorum: 1 }));
    expect(await approved()).toEqual(['sales jan 1 ann, Bob']);
    expect((await annals('versions', 'sales')).openDecisions).toEqual([
      { period: ['jan'], version: 2, status: 'signed', signers: ['ann'], missing: ['dee'], needed: 1, quorum: 1 },
    ]);
    expect((await cli('doctor')).stdout).toContain('nobody checks a name that is given with --by');

    write({ 'annals.yml': '' });
    for (const command of ['approve sales jan 2', 'revoke sales jan', 'approve costs jan 1', 'reject costs jan 1']) {
      expect(await as('eve', command)).toContain('does not declare the report');
    }
    // As the approvals URL does it, which `retire --stack` calls.
    const revokeByUrl = async () =>
      revoke(await session(), { report: 'sales', period: 'jan', by: sessionOfRole('eve'), verified: true });
    await expect(revokeByUrl()).rejects.toThrow('does not declare the report');
    expect(await approved()).toEqual(['sales jan 1 ann, Bob']);

    const { project, database, approvals } = await session();
    const archive = folderArchive(join(root, '.annals', 'archive'));
    const request = { names: ['sales'], reason: 'gone', confirm: async () => true, revoke: revokeByUrl };
    const { retired } = await retire(project, { database, approvals, archive }, request);
    expect(await as('eve', `approve ${retired[0]?.retiredAs} jan 1`)).toContain('does not declare the report');
    expect(await approved()).toEqual([]);
  });

  test('has the state that its rules describe after any decisions, and the views agree', async () => {
    const project = await closing({ versions: 3 });
    const session = await project.session();
    const report = await findReport(session, 'sales');
    const { versions } = await project.annals('versions', 'sales', 'jan');
    const step = fc.tuple(
      fc.constantFrom(approve, approve, approve, reject, revoke),
      fc.constantFrom('ann', 'Bob', 'cy'),
      fc.constantFrom(0, 1, 2),
    );
    const model = [0, 1, 2].map(() => ({ status: 'unsigned', signers: [] as string[] }));
    const unsigned = { status: 'unsigned', signers: [] };

    for (const [act, drawn, index] of fc.sample(step, { seed: 20, numRuns: 90 })) {
      const { status, signers } = model[index] ?? unsigned;
      const by = act === revoke && drawn !== 'cy' ? (signers[0] ?? drawn) : drawn;
      const others = signers.filter((name) => name !== by);
      const isApproved = status === 'approved';
      const isRefused = act === reject ? isApproved : act === revoke && !isApproved && others.length === signers.length;
      const acting = act(session, { report: 'sales', period: 'jan', version: index + 1, by, verified: false });
      await (isRefused ? expect(acting).rejects.toThrow(/approved/) : acting);
      if (isRefused) continue;
      if (act === reject) model[index] = { status: 'rejected', signers: [] };
      if (act === revoke) model[index] = unsigned;
      if (act === approve && !isApproved) {
        for (const [place, other] of others.length > 0 ? model.entries() : []) {
          if (other.status === 'approved' || (other.status === 'signed' && place < index)) model[place] = unsigned;
        }
        model[index] = { status: others.length > 0 ? 'approved' : 'signed', signers: [...others, by] };
      }

      const states = await readApprovalStates(session, report);
      expect(versions.map((version: never) => states.of(version))).toMatchObject(model);
      expect(await project.approved()).toEqual(
        model.flatMap((one, place) =>
          one.status === 'approved' ? `sales jan ${place + 1} ${one.signers.join(', ')}` : [],
        ),
      );
    }
    const actions = (await readApprovalStates(session, report)).trail.map(({ action }) => action);
    expect(new Set(actions)).toEqual(new Set(['sign', 'approve', 'reject', 'revoke', 'withdraw']));
  });

  test('withdraws a signature from a whole-table report, which has no period to name', async () => {
    const { build, cli, annals } = await salesProject(salesReport(RULES));
    await build();
    expect((await cli('approve', 'sales', '1')).stderr).toContain('Say who you are with --by');
    await annals('approve', 'sales', '1', '--by', 'ann');
    expect((await cli('revoke', 'sales', '1', '--by', 'bob')).stderr).toContain('bob has no signature to withdraw');
    expect(await annals('revoke', 'sales', '1', '--by', 'ann')).toMatchObject({
      action: 'withdraw',
      state: { status: 'unsigned', needed: 2 },
    });
  });

  test('counts an account once, whatever its address, and says whether all signers were verified', async () => {
    const project = await closing();
    const session = await project.session();
    const request = { report: 'sales', period: 'jan', version: 1, verified: true, issuer: 'https://id.test' };
    await approve(session, { ...request, by: 'ann', subject: '1' });
    expect((await approve(session, { ...request, by: 'bob', subject: '1' })).state.status).toBe('signed');
    await approve(session, { ...request, by: 'ann', subject: '2' });
    await project.as('ann', 'approve sales feb 1');
    await approve(session, { ...request, period: 'feb', by: 'bob', subject: '1' });
    expect(await project.sql('select month, approved_by, verified from analytics.signed order by 1')).toEqual([
      ['feb', 'ann, Bob', 'false'],
      ['jan', 'Bob, ann', 'true'],
    ]);
  });

  test('takes a signature from each row of its CSV that names an approver', async () => {
    const { write, attempt, approved, as, cli, annals } = await closing();
    const csv = (...rows: string[]) => write({ 'seeds/signed.csv': rows.join('\n') });
    const header = 'month,correct_version,comment,Approver';
    csv('month,correct_version', 'jan,1');
    expect((await attempt()).output).toContain('signed.csv:2: sales has approvers, so a row must name one');
    csv(header, 'jan,1,ok,ann', 'jan,1,ok,eve');
    expect((await attempt()).output).toContain('signed.csv:3: eve is not an approver');
    const [{ digest }] = (await annals('versions', 'sales', 'jan')).versions;
    csv(`${header},Digest`, `jan,1,ok,ann,${digest}`, `feb,latest,ok,ann,${digest.slice(0, 8)}`);
    expect((await attempt()).output).toMatch(/signed.csv:3: Version 1 of sales for feb is not what you saw/);
    csv(`${header},Digest`, `jan,1,ok,ann,${digest.toUpperCase()}`, 'feb,1,ok,ann,');
    expect(await annals('approvals', 'import')).toMatchObject({ files: [{ imported: 2 }] });
    csv(header, 'jan,1,ok,ann', 'jan,1,ok,Ann', 'jan,latest,again,ANN', 'feb,1,ok,ann');
    await annals('approvals', 'import');
    expect(await approved()).toEqual([]);
    await as('cy', 'reject sales feb 1');
    csv(header.replace('Approver', 'approved_by'), 'jan,1,ok,ann', 'jan,1,ok,bob', 'feb,1,ok,ann', 'feb,1,ok,bob');
    expect((await attempt()).status).toBe(0);
    expect(await approved()).toEqual(['sales jan 1 ann, Bob']);

    const exported = (await cli('approvals', 'export', 'sales')).stdout;
    expect(exported.trim().split(/\r?\n/)).toEqual([header.toLowerCase(), 'jan,1,again,ANN', 'jan,1,ok,bob']);
    csv(exported);
    expect(await annals('approvals', 'import')).toMatchObject({ files: [{ imported: 0 }] });
  });

  test('keeps a signature through an erasure and a restore, but not for the next report of its name', async () => {
    const { as, annals, sql, approved, build } = await closing();
    await as('ann', 'approve sales,costs jan 1');
    const [{ digest }] = (await annals('versions', 'sales', 'jan')).versions;
    await annals('erase', 'sales_snapshot', '2', '--columns', 'item', '--reason', 'asked', '--yes');
    await sql('drop schema annals, analytics, analytics_history cascade');
    await annals('restore');
    expect((await annals('versions', 'costs')).openDecisions).toMatchObject([{ signers: ['ann'] }]);
    expect(await as('bob', `approve sales jan 1 --digest ${digest}`)).toContain('is not what you saw');
    await annals('retire', 'costs', '--reason', 'again', '--yes');
    await build();
    await as('bob', 'approve sales,costs jan 1');
    expect(await approved()).toEqual(['sales jan 1 ann, Bob']);
    await annals('verify');
  });
});

describe('a decision on several reports', () => {
  const both = {
    action: 'approve',
    subjects: ['sales', 'costs'].map((report) => ({ report, period: 'jan', version: 1 })),
    verified: false,
  } as const;

  test('is recorded whole or not at all, and once', async () => {
    const project = await closing({ versions: 2 });
    const { as, annals, write, sql, approved } = project;
    write(reports(RULES, { approvers: ['ann', 'Bob'] }));
    const [, { digest }] = (await annals('versions', 'sales', 'jan')).versions;
    for (const [by, command, refusal] of [
      ['cy', 'approve sales,costs jan 1', 'not an approver of costs'],
      ['ann', 'approve sales,costs jan 1,3', '"3" is not the number'],
      ['ann', 'approve sales,costs jan 1,2,2', '2 reports and 3 versions'],
      [
        'ann',
        `approve sales,costs jan 2,1 --digest ${digest.slice(0, 12)}`,
        'Version 1 of costs for jan is not what you saw',
      ],
      ['ann', 'approve sales,sales jan 1', 'named twice'],
      ['ann', 'approve sales jan 1 --digest 1', 'hexadecimal'],
    ] as const) {
      expect(await as(by, command)).toContain(refusal);
    }
    expect(await sql('select count(*) from annals.approvals')).toEqual([['0']]);
    await as('ann', `approve sales,costs jan latest --digest ${digest}`);
    expect(await approved()).toEqual(['costs jan 2 ann']);

    const session = await project.session();
    const request: DecisionRequest = { ...both, by: 'bob', idempotencyKey: 'once' };
    const results = await Promise.all([request, request, { ...both, by: 'ann' }].map((one) => decide(session, one)));
    expect(results[0]?.approvals).toEqual(results[1]?.approvals);
    expect(await sql('select report, count(*) from annals.approvals group by 1 order by 1')).toEqual([
      ['costs', '3'],
      ['sales', '3'],
    ]);
    expect(await approved()).toEqual([expect.stringMatching(/^costs jan 1/), expect.stringMatching(/^sales jan 1/)]);
    const more = [...both.subjects, { report: 'sales', period: 'feb', version: 1 }];
    await expect(decide(session, { ...request, subjects: more })).rejects.toMatchObject({ code: 'key_reused' });
  });

  describeWithMoto('with DynamoDB as the record', () => {
    test('reaches the views whole, and no relayed event gets past the quorum', async () => {
      const approvals = await testDynamoApprovals();
      const project = await closing({ approvals });
      const session = await project.session();
      await decide(session, { ...both, by: 'ann' });
      const losing: ApprovalStore = {
        ...approvals,
        appendAll: (records) => approvals.appendAll(records).then(() => Promise.reject(new Error('lost'))),
      };
      await expect(decide({ ...session, approvals: losing }, { ...both, by: 'bob' })).rejects.toThrow('lost');
      expect(await project.approved()).toEqual([]);
      await mirrorReport(session, 'costs');
      expect(await project.approved()).toEqual(['costs jan 1 ann, Bob', 'sales jan 1 ann, Bob']);

      const unsent = { ...session, approvals: { ...approvals, append: async () => true } };
      const { approval } = await approve(unsent, {
        report: 'sales',
        period: 'feb',
        version: 1,
        by: 'ann',
        verified: false,
      });
      for (const change of [
        { action: 'approve' },
        { action: 'approve', quorum: 1 },
        { action: 'reject' },
        { by: 'eve' },
        { by: 'bob' },
        { subject: '1' },
      ] as const) {
        await expect(appendRelayed(session, toApprovalRecord({ ...approval, ...change }))).rejects.toThrow(
          /relayed|approver/,
        );
      }
      expect(await appendRelayed(session, toApprovalRecord(approval))).toBe(true);
    });
  });
});
