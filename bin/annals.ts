#!/usr/bin/env node
import { main } from '../lib/cli/main.js';
import { processTerminal } from '../lib/cli/terminal.js';

// The reader of a pipe may leave early, as `head` does.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

process.exitCode = await main(process.argv.slice(2), processTerminal());
