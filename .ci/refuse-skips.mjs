// Fails if vitest's JSON report holds a test that did not run. Only ../shared may be absent.
import { existsSync, readFileSync } from 'node:fs';

const hasShared = existsSync(new URL('../../shared', import.meta.url));
const { testResults } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const skipped = testResults
  .flatMap((file) => file.assertionResults)
  .filter(({ status }) => status !== 'passed')
  .filter(({ fullName }) => hasShared || !fullName.includes('../shared'));

for (const { fullName } of skipped) console.error(`Did not run: ${fullName}`);
process.exitCode = skipped.length > 0 ? 1 : 0;
