// Prints the bundle of one file of lambdas/. The SDK is in it, since the runtime's own may be any version.
import { build, type Plugin } from 'esbuild';
import { REQUIRE_BANNER } from '../lib/cdk/bundles.js';

/** A quarter of the bundle would be code that never runs in Lambda, and is parsed at every cold start. */
const trim: Plugin = {
  name: 'trim',
  setup({ onLoad }) {
    onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    }));
    // annals neither compiles its schemas nor makes them from JSON Schema.
    onLoad({ filter: /zod[\\/]v4[\\/]core[\\/]compile\.js$/ }, () => ({
      contents: 'export let compile, withParser, INVALID, ZodCompileAsyncError, ZodCompileUnsupportedError;',
    }));
    onLoad({ filter: /zod[\\/]v4[\\/]classic[\\/]from-json-schema\.js$/ }, () => ({
      contents: 'export let fromJSONSchema;',
    }));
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
