import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { resolveAssembly } from '../support/cloud-assembly.js';
import { scratchFolder } from '../support/scratch-folder.js';

const node = (args: string[], options = {}) => promisify(execFile)(process.execPath, args, options);

const APP = `
  import { App, Stack } from 'aws-cdk-lib';
  import { Annals } from 'annals/cdk';
  const app = new App({ outdir: 'cdk.out' });
  new Annals(new Stack(app, 'Data'), 'History', { project: 'shop' });
  app.synth();`;

/** All else is bundled, so a user need not install it. pg looks for `pg-native` only when asked to. */
async function packagesImportedIn(dist: string) {
  const { metafile } = await build({
    entryPoints: [join(dist, '*.js')],
    outdir: dist,
    write: false,
    metafile: true,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    logLevel: 'error',
  });
  const paths = Object.values(metafile.inputs).flatMap(({ imports }) => imports.filter(({ external }) => external));
  const names = paths.flatMap(({ path }) => (isBuiltin(path) ? [] : (/^(@[^/]+\/)?[\w-]+/.exec(path)?.[0] ?? [])));
  return [...new Set(names)].filter((name) => name !== 'pg-native').sort();
}

it('annals/cdk synthesizes from the built package, with neither esbuild nor tsx', { timeout: 300_000 }, async () => {
  const folder = scratchFolder({ 'app.mjs': APP });
  const modules = join(folder, 'node_modules');
  mkdirSync(modules);
  await node(['--import', 'tsx', 'scripts/build.ts', join(modules, 'annals')]);
  cpSync('package.json', join(modules, 'annals/package.json'));
  const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const name of Object.keys({ ...dependencies, ...peerDependencies })) {
    mkdirSync(dirname(join(modules, name)), { recursive: true });
    symlinkSync(resolve('node_modules', name), join(modules, name), 'junction');
  }
  expect(await packagesImportedIn(join(modules, 'annals/dist'))).toEqual(
    Object.keys({ ...dependencies, ...peerDependencies }).sort(),
  );
  cpSync('examples/shop', join(folder, 'shop'), { recursive: true });

  await node(['app.mjs'], { cwd: folder, env: { ...process.env, PATH: '', NODE_PATH: '' } });

  const cloud = resolveAssembly({ folder: join(folder, 'cdk.out') }, 'test');
  const run = cloud.ofType('Lambda::Function').find(({ ref }) => ref === cloud.outputs.HistoryRunFunctionName);
  const asset = run ? cloud.assetOf(run) : '';
  expect(readdirSync(asset).sort()).toEqual(['functions', 'index.mjs', 'manifest.json', 'migrations', 'project']);
  expect(readdirSync(join(asset, 'project/seeds')).sort()).toEqual(['orders.csv', 'products.csv']);
  const loaded = await node(['-e', "import('./index.mjs').then(({ handler }) => console.log(typeof handler))"], {
    cwd: asset,
  });
  expect(loaded.stdout).toBe('function\n');
  const { types } = JSON.parse(readFileSync('package.json', 'utf8')).exports['./cdk'];
  expect(readFileSync(join(modules, 'annals', types), 'utf8')).toContain('AnnalsProps');

  // The embedded database starts from the empty one that the build packed.
  const { stdout } = await node([join(modules, 'annals/dist/annals.js'), 'seed', '--project', join(folder, 'shop')]);
  expect(stdout).toContain('2 success');
});
