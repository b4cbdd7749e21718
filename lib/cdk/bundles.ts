import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The files of lambdas/. */
export const HANDLERS = ['run', 'transfer', 'approvals', 'console', 'watch', 'logins', 'rollback'] as const;
export type HandlerName = (typeof HANDLERS)[number];

/** Some dependencies are CommonJS, and call `require` for Node's own modules. */
export const REQUIRE_BANNER = "const require=(await import('node:module')).createRequire(import.meta.url);";

/** The package ships its bundles ready-made beside dist/cdk.js. A clone makes them at synth, so it needs no build. */
const IS_PACKED = !import.meta.url.endsWith('.ts');

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

const LEDGER_SQL = pathOf(IS_PACKED ? '.' : '../ledger');
export const MIGRATIONS = join(LEDGER_SQL, 'migrations');

/** Puts the ledger's SQL files beside a bundle that migrates. */
export function copyLedgerSql(folder: string): void {
  for (const name of ['migrations', 'functions'])
    cpSync(join(LEDGER_SQL, name), join(folder, name), { recursive: true });
}

/** What `node` needs to run the parse. */
export function parseScriptArguments(): string[] {
  return IS_PACKED ? [pathOf('./parse-project.js')] : fromSource('./parse-project.ts');
}

const bundles = new Map<HandlerName, Buffer>();

/** A handler as one file, the same for every project. */
export function bundleOf(name: HandlerName): Buffer {
  if (IS_PACKED) return readFileSync(pathOf(`./lambdas/${name}.mjs`));
  const script = [...fromSource('../../scripts/bundle-handler.ts'), pathOf(`../../lambdas/${name}.ts`)];
  const bundle = bundles.get(name) ?? execFileSync(process.execPath, script, { maxBuffer: Number.POSITIVE_INFINITY });
  bundles.set(name, bundle);
  return bundle;
}

function fromSource(script: string): string[] {
  return ['--import', pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href, pathOf(script)];
}
