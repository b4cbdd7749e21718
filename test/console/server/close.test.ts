import { expect, test } from 'vitest';
import { describeWithChromium } from '../../support/browser.js';
import { CLOSE_FILES, CLOSE_VIEWER, closeTheMonth } from '../../support/close-story.js';
import { startIssuer } from '../../support/oidc-provider.js';
import { testProject } from '../../support/project.js';
import { startServe } from '../../support/serve.js';

describeWithChromium('annals serve in a browser', () => {
  test('lets two approvers close a month', async () => {
    const project = await testProject({ files: CLOSE_FILES });
    const build = () => project.annals('build');
    const issuer = await startIssuer();
    const { origin, log } = await startServe(project, { env: { ...issuer.env, ANNALS_CONSOLE_VIEWERS: CLOSE_VIEWER } });
    issuer.register(origin);
    await closeTheMonth({ origin, sql: project.sql, build });
    expect(log()).not.toContain('error');
    expect((await project.cli('verify')).status).toBe(0);
  });
});
