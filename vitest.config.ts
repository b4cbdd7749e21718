import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: ['test/support/pin-environment.ts', 'test/support/after-each-file.ts'],
    // Loading the engine anew for each file would take as long as most files' tests.
    isolate: false,
    unstubEnvs: true,
    // Tests wait for servers much of the time, so every core gets a worker.
    maxWorkers: Math.min(availableParallelism(), 6),
    // These only catch a hang: a busy machine with two cores needs most of a minute for a synth.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    teardownTimeout: 30_000,
  },
});
