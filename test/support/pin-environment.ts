import { AWS_ENVIRONMENT } from './aws.js';

// A developer's own account, endpoints and database must be out of every test's reach.
for (const name of Object.keys(process.env)) {
  if (/^(AWS_|CDK_DEFAULT_|PG[A-Z]|ANNALS_(?!TEST_))/.test(name)) delete process.env[name];
}
Object.assign(process.env, AWS_ENVIRONMENT);

// A test that holds a statement at a lock must find it still there, however busy the machine is.
process.env.ANNALS_LOCK_TIMEOUT = '120';
