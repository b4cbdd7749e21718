import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const shared = {
  setupFiles: ['test/support/pin-environment.ts'],
  unstubEnvs: true,
  // Tests wait for servers much of the time, so every core gets a worker.
  maxWorkers: Math.min(availableParallelism(), 6),
  // These only catch a hang: a busy machine with two cores needs most of a minute for a synth.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  teardownTimeout: 30_000,
};

/** These take PGlite to the end of its stack, so they get a process that no other test has used. */
const FRESH = ['test/database/pglite/embedded.test.ts'];

/** These use no server, so they are the same on a machine that has only Node. */
const WITHOUT_SERVER = ['test/cdk/*.test.ts', 'test/conformance/pglite.test.ts'];

/** Vitest guesses a file's time from its size. One of these, started last, would keep the other cores waiting. */
const SLOW = /test\/(database\/pglite|conformance\/|aws\/|cdk\/|datasets\/|manual|.*(deployed|property|methods))/;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification): number => Number(SLOW.test(moduleId));
    return (await super.sort(files)).sort((left, right) => isSlow(right) - isSlow(left));
  }
}

export default defineConfig({
  test: {
    ...shared,
    sequence: { sequencer: SlowFirst },
    globalSetup: 'test/support/global-setup.ts',
    projects: [
      // Loading the engine anew for each file would take as long as most files' tests.
      {
        test: {
          ...shared,
          name: 'main',
          include: ['test/**/*.test.ts'],
          exclude: [...FRESH, ...WITHOUT_SERVER],
          isolate: false,
        },
      },
      { test: { ...shared, name: 'without-server', include: WITHOUT_SERVER, isolate: false } },
      { test: { ...shared, name: 'fresh', include: FRESH } },
    ],
  },
});
