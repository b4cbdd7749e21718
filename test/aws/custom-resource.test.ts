import { expect, it, onTestFinished } from 'vitest';
import { serveResource } from '../../lib/aws/custom-resource.js';
import { SqlError } from '../../lib/database/database.js';
import { startGateway } from '../support/aws-gateway.js';

it('a resource that fails tells CloudFormation its code, though the first answer is lost', async () => {
  const gateway = await startGateway(async () => (gateway.calls.length > 1 ? { status: 200 } : undefined));
  onTestFinished(gateway.stop);
  const ids = { StackId: 'stack', RequestId: 'request', LogicalResourceId: 'Logins' };
  const event = { RequestType: 'Create', ResponseURL: `${gateway.url}/answer`, ResourceProperties: {}, ...ids };

  await serveResource(event, { provide: () => Promise.reject(new SqlError('near "hunter2"', { sqlState: '42501' })) });

  const answer = gateway.calls[1];
  expect(answer?.headers['content-type']).toBeUndefined();
  expect(JSON.parse(`${answer?.body}`)).toEqual({
    ...ids,
    PhysicalResourceId: 'Logins',
    Status: 'FAILED',
    Reason: '{"code":"sql_error","sqlState":"42501","causes":[]}',
  });
});
