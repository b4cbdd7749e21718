#!/usr/bin/env node
import { main } from '../lib/cli/main.js';
import { processTerminal } from '../lib/cli/process-terminal.js';

// The SDK's version is pinned, so its warning about what later versions will need is of no use.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// The reader of a pipe may leave early, as `head` does.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

process.exitCode = await main(process.argv.slice(2), processTerminal());
