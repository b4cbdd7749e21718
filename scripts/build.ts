import { cpSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

/** Some dependencies are CommonJS, and call `require` for Node's own modules. */
const REQUIRE = "const require=(await import('node:module')).createRequire(import.meta.url);";

rmSync('dist', { recursive: true, force: true });

// The CLI carries its dependencies, because one file starts much faster than hundreds.
await build({
  entryPoints: { annals: 'bin/annals.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: ['@electric-sql/pglite', '@aws-sdk/*', 'pg-native'],
  banner: { js: REQUIRE },
  logLevel: 'warning',
});
cpSync('lib/ledger/migrations', 'dist/migrations', { recursive: true });
