import { AWS_ENVIRONMENT } from './aws.js';

// A developer's own account, endpoints and database must be out of every test's reach.
for (const name of Object.keys(process.env)) {
  if (/^(AWS_|CDK_DEFAULT_|PG[A-Z]|ANNALS_(?!TEST_))/.test(name)) delete process.env[name];
}
Object.assign(process.env, AWS_ENVIRONMENT);
