import { randomUUID } from 'node:crypto';
import { type AwsCall, type AwsReply, errorReply, jsonReply } from './aws-gateway.js';
import type { Json } from './cloud-assembly.js';

interface Execution {
  readonly stateMachineArn: string;
  readonly name: string;
  readonly input: string;
  closed: boolean;
}

interface Datapoint {
  readonly name: string;
  readonly dimensions: Record<string, string>;
  readonly value: number;
  readonly time: number;
}

const LIMIT_BYTES = 256 * 1024;

/** EventBridge, SNS, Step Functions' StartExecution and CloudWatch's metrics, with the limits that annals could meet. */
export function smallServices() {
  const events: { source: string; type: string; detail: Json }[] = [];
  const messages: { topicArn: string; subject: string; text: string }[] = [];
  const executions: Execution[] = [];
  const metrics: Datapoint[] = [];
  const invalid = () => errorReply(400, 'ValidationException');

  const services: Record<string, (call: AwsCall) => AwsReply> = {
    events({ body }) {
      const { Entries } = JSON.parse(body.toString());
      if (Entries.length < 1 || Entries.length > 10 || body.length > LIMIT_BYTES) return invalid();
      for (const entry of Entries)
        events.push({ source: entry.Source, type: entry.DetailType, detail: JSON.parse(entry.Detail) });
      return jsonReply({ FailedEntryCount: 0, Entries: Entries.map(() => ({ EventId: randomUUID() })) });
    },

    sns({ body }) {
      const { TopicArn = '', Subject = '', Message = '' } = Object.fromEntries(new URLSearchParams(body.toString()));
      if (!/^[ -~]{1,99}$/.test(Subject) || Buffer.byteLength(Message) > LIMIT_BYTES) {
        return { status: 400, body: '<ErrorResponse><Error><Code>InvalidParameter</Code></Error></ErrorResponse>' };
      }
      messages.push({ topicArn: TopicArn, subject: Subject, text: Message });
      const result = `<PublishResult><MessageId>${randomUUID()}</MessageId></PublishResult>`;
      return { status: 200, body: `<PublishResponse>${result}</PublishResponse>` };
    },

    states({ body }) {
      const { stateMachineArn, name, input } = JSON.parse(body.toString());
      if (!/^[\w-]{1,80}$/.test(name) || Buffer.byteLength(input) > LIMIT_BYTES) return invalid();
      const known = executions.find((execution) => execution.name === name);
      if (known && (known.closed || known.input !== input)) return errorReply(400, 'ExecutionAlreadyExists');
      if (!known) executions.push({ stateMachineArn, name, input, closed: false });
      return jsonReply({ executionArn: `${stateMachineArn}:${name}`, startDate: Date.now() / 1000 });
    },

    monitoring({ body }) {
      const { MetricName, Dimensions, StartTime, EndTime, Period } = JSON.parse(body.toString());
      if (StartTime >= EndTime || Period % 60 !== 0 || !((EndTime - StartTime) / Period <= 1440)) return invalid();
      const found = datapointsOf(metrics, MetricName, Dimensions).filter(
        ({ time }) => time >= StartTime * 1000 && time < EndTime * 1000,
      );
      return jsonReply({ Datapoints: found.map(({ time }) => ({ Timestamp: time / 1000, SampleCount: 1 })) });
    },
  };

  /** Takes the metrics out of a log line in the embedded metric format. */
  function readLog(line: string) {
    if (!line.startsWith('{"_aws"')) return;
    const record = JSON.parse(line);
    for (const { Dimensions, Metrics } of record._aws.CloudWatchMetrics) {
      for (const names of Dimensions) {
        const dimensions = Object.fromEntries(names.map((name: string) => [name, record[name]]));
        for (const { Name } of Metrics)
          metrics.push({ name: Name, dimensions, value: record[Name], time: record._aws.Timestamp });
      }
    }
  }

  return { services, readLog, events, messages, executions, metrics };
}

/** As in CloudWatch, the dimensions must match exactly. */
export function datapointsOf(metrics: readonly Datapoint[], name: string, wanted: { Name: string; Value: string }[]) {
  return metrics.filter(
    ({ name: own, dimensions }) =>
      own === name &&
      Object.keys(dimensions).length === wanted.length &&
      wanted.every(({ Name, Value }) => dimensions[Name] === Value),
  );
}
