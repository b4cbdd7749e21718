import { describe, expect, it } from 'vitest';
import { fitResult } from '../../lib/aws/fit-result.js';
import { requestOf } from '../../lib/aws/invocation-request.js';
import { parseRunPayload } from '../../lib/aws/payloads.js';
import type { Run } from '../../lib/ledger/runs.js';
import { loadProject } from '../../lib/project/load-project.js';
import { asEmail } from '../../lib/run/notify/formats.js';
import { messageAboutRun } from '../../lib/run/notify/message.js';
import type { NodeResult } from '../../lib/run/result.js';

const { manifest } = await loadProject('examples/shop');
const order = (event: unknown) => requestOf(manifest, parseRunPayload(event).payload, 'request-1');

describe('a run payload', () => {
  it("builds everything when it is empty, under Lambda's request id", () => {
    expect(order({}).request).toEqual({ command: 'build', runKey: 'request-1', caller: 'invoke' });
  });

  it('of a schedule is keyed by its job and time, and so is the payload that goes on with it', () => {
    const scheduled = order({ job: 'nightly', scheduledTime: '2027-01-05T04:00:00Z' });
    expect(scheduled).toMatchObject({
      request: { job: 'nightly', runKey: 'nightly@2027-01-05T04:00:00Z' },
      timeoutSeconds: 3600,
    });
    expect(order({ continue: scheduled.resumeWith }).request.runKey).toBe(scheduled.request.runKey);
  });

  it.each<[unknown, string]>([
    [{ sql: 'select 1' }, 'sql: not allowed'],
    [{ vars: { region: 'eu' } }, 'vars: not allowed'],
    [{ at: '2020-01-01T00:00:00Z' }, 'at: not allowed'],
    [{ command: 'build', fullRefresh: true }, 'fullRefresh: not allowed'],
    [{ continue: { runKey: 'one', at: '2020-01-01T00:00:00Z' } }, 'at: not allowed'],
    [{ continue: {} }, 'continue: not allowed'],
    [{ command: 'erase' }, 'command:'],
    [{ job: 'nightly', select: ['orders'] }, 'select: not allowed'],
    [{ job: 'nightly', scheduledTime: '<aws.scheduler.scheduled-time>' }, 'must be a time'],
    [{ job: 'constructor' }, 'has: nightly, audit'],
    [{ select: ['{{ 1 }}'] }, 'must be a node selector'],
    [{ select: ['colour:red'] }, 'colour'],
    [{ command: 'verify', select: ['orders'] }, 'takes neither'],
    [{ select: Array(20_000).fill('orders') }, 'over 100000 bytes'],
    ['build', 'the payload:'],
    [null, 'the payload:'],
  ])('is refused (%#)', (event, words) => {
    expect(() => order(event)).toThrow(
      expect.objectContaining({ code: 'bad_payload', message: expect.stringContaining(words) }),
    );
  });

  it('is not quoted in its refusal', () => {
    const event = { command: 'ada@example.com', 'ada@example.com': 1, runKey: 'ada@example.com!' };
    expect(() => order(event)).toThrow(expect.objectContaining({ message: expect.not.stringContaining('ada@') }));
  });
});

describe('a large project', () => {
  const nodesOf = (count: number, message: string): NodeResult[] =>
    Array.from({ length: count }, (_, index) => ({
      name: `model_${index}`,
      kind: 'model',
      opened: 0,
      closed: 0,
      ms: 1,
      warnings: [message, message],
      ...(index === count - 1
        ? { status: 'error', error: { code: 'sql_error', message } }
        : { status: 'success', error: null }),
    }));
  const fitted = (nodes: NodeResult[]) => fitResult({ run: 'one', status: 'error', nodes, warnings: [] });

  it('keeps all 1,000 of its nodes in the result, with long messages cut', () => {
    expect(fitted(nodesOf(1000, 'short')).nodes).toEqual(nodesOf(1000, 'short'));
    const result = fitted(nodesOf(1000, '語'.repeat(2000)));
    expect(Buffer.byteLength(JSON.stringify(result))).toBeLessThan(5_000_000);
    expect(result.nodes).toHaveLength(1000);
    expect(result.warnings).toEqual([expect.stringContaining('annals runs one')]);
  });

  it('keeps its failures when nodes have to go', () => {
    const result = fitted(nodesOf(60_000, 'short'));
    expect(Buffer.byteLength(JSON.stringify(result))).toBeLessThan(5_000_000);
    expect(result.nodes[0]?.name).toBe('model_59999');
  });

  it('has its events told in one message that SNS takes', () => {
    const run = { id: 'one', job: 'nightly', startedAt: '2027-01-05T04:00:07.000000Z' } as Run;
    const changes = Array(50).fill(`${'語'.repeat(20)} was added`);
    const events = Array.from({ length: 1000 }, (_, id) => ({
      type: 'schema_changed' as const,
      id: `${id}`,
      node: 'orders',
      changes,
    }));
    const { text } = asEmail(
      messageAboutRun({ name: 'Annals', consoleUrl: undefined, timezone: 'UTC' }, run, events),
      run.id,
    );
    expect(Buffer.byteLength(text)).toBeLessThan(256 * 1024);
    expect(text).toContain('And 900 more.');
  });
});
