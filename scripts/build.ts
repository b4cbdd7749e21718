import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import { create } from 'tar';
import { bundleOf, copyLedgerSql, HANDLERS, REQUIRE_BANNER } from '../lib/cdk/bundles.js';
import { PACKED_NAME } from '../lib/database/pglite/engine.js';
import { EMPTY_DATABASE, prepareEmptyDatabase } from './empty-database.js';

/** A test builds a package of its own by naming another folder for `dist` to go in. */
const outdir = join(process.argv[2] ?? '.', 'dist');
const common: BuildOptions = {
  outdir,
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  logLevel: 'warning',
};

rmSync(outdir, { recursive: true, force: true });
const preparing = prepareEmptyDatabase();

// The CLI and the parse at synth carry their dependencies, because one file starts much faster than hundreds.
await build({
  ...common,
  entryPoints: { annals: 'bin/annals.ts', index: 'lib/index.ts', 'parse-project': 'lib/cdk/parse-project.ts' },
  splitting: true,
  external: ['@electric-sql/pglite', '@aws-sdk/*', 'pg-native'],
  banner: { js: REQUIRE_BANNER },
});
copyLedgerSql(outdir);

// Without the banner's top-level await, so that a CommonJS app can require it.
await build({ ...common, entryPoints: { cdk: 'lib/cdk/index.ts' }, packages: 'external' });
mkdirSync(join(outdir, 'lambdas'));
for (const handler of HANDLERS) writeFileSync(join(outdir, 'lambdas', `${handler}.mjs`), bundleOf(handler));

const tsc = ['node_modules/typescript/bin/tsc', '--project', 'tsconfig.types.json', '--outDir', join(outdir, 'types')];
execFileSync(process.execPath, tsc, { stdio: 'inherit' });

await preparing;
await create({ file: join(outdir, PACKED_NAME), cwd: join(EMPTY_DATABASE, 'data'), gzip: true, portable: true }, ['.']);
