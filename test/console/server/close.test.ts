import { expect, test } from 'vitest';
import { describeWithChromium } from '../../support/browser.js';
import { CLOSE_FILES, CLOSE_VIEWER, closeTheMonth } from '../../support/close-story.js';
import { startIssuer } from '../../support/oidc-provider.js';
import { type TestProject, testProject } from '../../support/project.js';
import { startServe } from '../../support/serve.js';
import { subjectOf, trailOf, visitor } from '../../support/visitor.js';

async function serveTeam(project: TestProject, roles: Record<string, string>, isPublicClient = false) {
  const issuer = await startIssuer({ isPublicClient });
  const served = await startServe(project, { env: { ...issuer.env, ...roles } });
  issuer.register(served.origin);
  return served;
}

describeWithChromium('annals serve for a team', () => {
  test('lets two approvers close a month in a browser, and nobody do more than their role', async () => {
    const project = await testProject({ files: CLOSE_FILES });
    const { origin, log } = await serveTeam(project, { ANNALS_CONSOLE_VIEWERS: CLOSE_VIEWER }, true);
    await closeTheMonth({ origin, sql: project.sql, build: () => project.annals('build') });
    expect(log()).not.toContain('error');
    await keepsPeopleToTheirRoles(project);
    expect((await project.cli('verify')).status).toBe(0);
  });
});

async function keepsPeopleToTheirRoles(project: TestProject) {
  const report = { model: 'monthly', period: 'month', key: 'region' };
  const reports = { board: report, revenue: { ...report, approvers: ['CFO@example.com'] } };
  project.write({ 'annals.yml': JSON.stringify({ reports }) });
  const subjects = [await subjectOf(project, 'revenue', '2026-01-01'), await subjectOf(project, 'board', '2026-01-01')];

  /** Each person's answers to reading, to signing a report that lists its approvers, and to signing one that does not. */
  async function rightsUnder(roles: Record<string, string>, logins: string[]) {
    const { origin } = await serveTeam(project, roles);
    const rights: Record<string, number[]> = {};
    for (const login of logins) {
      const person = visitor(origin);
      rights[login] = [(await person.signIn(login)).status];
      for (const subject of subjects) {
        rights[login].push((await person.decide('approve', [subject], { comment: 'By role' })).status);
      }
    }
    return rights;
  }

  expect(await rightsUnder({}, ['intern', 'unverified', 'silent', 'cfo'])).toEqual({
    intern: [403, 403, 403],
    unverified: [403, 401, 401],
    silent: [403, 401, 401],
    cfo: [200, 200, 403],
  });
  const roles = { ANNALS_CONSOLE_VIEWERS: '*@Example.com', ANNALS_CONSOLE_APPROVERS: 'group:finance' };
  expect(await rightsUnder(roles, ['intern', 'stranger', 'treasurer'])).toEqual({
    intern: [200, 403, 403],
    stranger: [403, 403, 403],
    treasurer: [200, 403, 200],
  });
  expect((await trailOf(project)).filter(({ comment }) => comment === 'By role')).toMatchObject([
    { report: 'board', by: 'treasurer@bank.example', verified: true, subject: 'treasurer' },
    { report: 'revenue', by: 'cfo@example.com', verified: true, issuer: expect.stringMatching(/^http:\/\/localhost/) },
  ]);
}
