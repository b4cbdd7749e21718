import { App } from 'aws-cdk-lib';
import { addStacks } from '../lib/cdk/stacks.js';
import { UsageError } from '../lib/errors.js';

try {
  addStacks(new App());
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(error.message);
  process.exit(2);
}
