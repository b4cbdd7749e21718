import { copyFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The files of lambdas/. */
export const HANDLERS = ['run', 'approvals', 'watch', 'logins'] as const;
export type HandlerName = (typeof HANDLERS)[number];

/** Some dependencies are CommonJS, and call `require` for Node's own modules. */
export const REQUIRE_BANNER = "const require=(await import('node:module')).createRequire(import.meta.url);";

/** The package ships its bundles ready-made beside dist/cdk.js. A clone makes them at synth, so it needs no build. */
const IS_PACKED = !import.meta.url.endsWith('.ts');

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));
const fromHere = createRequire(import.meta.url);

export const MIGRATIONS = pathOf(IS_PACKED ? './migrations' : '../ledger/migrations');

/** What `node` needs to run the parse. */
export function parseScriptArguments(): string[] {
  if (IS_PACKED) return [pathOf('./parse-project.js')];
  return ['--import', pathToFileURL(fromHere.resolve('tsx')).href, pathOf('./parse-project.ts')];
}

/** Writes a handler as one file, with the SDK in it: the runtime's own may be any version. */
export function writeBundle(name: HandlerName, file: string): void {
  if (IS_PACKED) {
    copyFileSync(pathOf(`./lambdas/${name}.mjs`), file);
    return;
  }
  const { buildSync }: typeof import('esbuild') = fromHere('esbuild');
  buildSync({
    entryPoints: [pathOf(`../../lambdas/${name}.ts`)],
    outfile: file,
    bundle: true,
    minify: true,
    // Errors are told apart by the names of their classes.
    keepNames: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    // The SDK's ES modules shake down to the commands in use.
    mainFields: ['module', 'main'],
    banner: { js: REQUIRE_BANNER },
    logLevel: 'warning',
  });
}
