// Prints the bundle of one file of lambdas/. The SDK is in it, since the runtime's own may be any version.
import { readFile } from 'node:fs/promises';
import { build, type Plugin } from 'esbuild';
import { REQUIRE_BANNER } from '../lib/cdk/bundles.js';

/** esbuild drops what is unused behind a namespace import, but not behind zod's export `z` or a dynamic import. */
function withNamespaceImports(source: string): string {
  const imports: string[] = [];
  const body = source
    .replace("import { z } from 'zod';", "import * as z from 'zod';")
    .replace(/await import\(('\.[^']+')\)/g, (_, file) => {
      const name = `imported${imports.length}`;
      imports.push(`import * as ${name} from ${file};`);
      return name;
    });
  return [body, ...imports].join('\n');
}

/** Leaves out code that never runs in Lambda, and would be parsed at every cold start. */
const trim: Plugin = {
  name: 'trim',
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: withNamespaceImports(await readFile(path, 'utf8')),
      loader: 'ts',
    }));
    // esbuild takes a computed key for a side effect, and so would keep the schemas of every command of a service.
    onLoad({ filter: /@aws-sdk[\\/]client-.*[\\/]schemas_0\.js$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      const constants = new Map(
        [...source.matchAll(/^const (_\w+) = (".*");$/gm)].map(([, name, text]) => [name, text]),
      );
      return { contents: source.replace(/\[(_\w+)\](?=:)/g, (key, name) => constants.get(name) ?? key) };
    });
    // Lambda always puts the role's credentials in the environment.
    onLoad({ filter: /credential-provider-node[\\/]dist-es[\\/]index\.js$/ }, () => ({
      contents: "export { fromEnv as defaultProvider } from '@aws-sdk/credential-provider-env';",
    }));
  },
};

const { outputFiles } = await build({
  entryPoints: process.argv.slice(2),
  write: false,
  bundle: true,
  minify: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // The SDK's ES modules shake down to the commands in use.
  mainFields: ['module', 'main'],
  plugins: [trim],
  banner: { js: REQUIRE_BANNER },
  logLevel: 'warning',
});
for (const { contents } of outputFiles) process.stdout.write(contents);
