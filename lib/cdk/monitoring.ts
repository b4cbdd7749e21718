import {
  aws_cloudwatch_actions as actions,
  aws_cloudwatch as cloudwatch,
  Duration,
  aws_lambda_destinations as destinations,
  aws_events as events,
  type aws_sns as sns,
  type aws_sqs as sqs,
  aws_events_targets as targets,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { type MetricName, NAMESPACE } from '../aws/metric-names.js';
import { overdueDimensions, type ScheduledJob } from '../aws/schedule.js';
import { acknowledge } from './acknowledge.js';
import { codeOf, createFunction } from './functions.js';
import { allow } from './grants.js';

interface MonitoringProps {
  readonly deployment: string;
  /** Those that are enabled and recur. */
  readonly jobs: readonly ScheduledJob[];
  readonly hasWebhooks: boolean;
  readonly topic: sns.ITopic;
  readonly deadLetters: sqs.IQueue;
}

const STATISTICS: Record<MetricName, string> = {
  RunsSucceeded: 'Sum',
  RunsFailed: 'Sum',
  RunSeconds: 'Maximum',
  RowsWritten: 'Sum',
  ArchiveLagSeconds: 'Maximum',
  JobSucceeded: 'Sum',
  JobOverdue: 'Maximum',
  WebhooksFailed: 'Sum',
};

const WATCH_INTERVAL = Duration.minutes(30);

/** The alarms and the dashboard. docs/runbooks.md has a section for each alarm, under its name. */
export class Monitoring extends Construct {
  readonly #props: MonitoringProps;

  constructor(scope: Construct, props: MonitoringProps) {
    super(scope, 'Monitoring');
    this.#props = props;
    const { jobs, deadLetters } = props;
    const keepLastState = cloudwatch.TreatMissingData.IGNORE;
    const alarms = [
      this.#alarm('RunFailed', 'A run ended with a failed node.', this.metric('RunsFailed')),
      // Runs measure the lag, so between them the last measurement stands.
      this.#alarm(
        'ArchiveLags',
        'History is missing from the archive.',
        this.metric('ArchiveLagSeconds'),
        keepLastState,
      ),
      this.#alarm(
        'DeadLetters',
        'An invocation failed for good, and its run is unfinished.',
        deadLetters.metricApproximateNumberOfMessagesVisible(),
        keepLastState,
      ),
      ...jobs.map((job) =>
        this.#alarm(
          `JobOverdue-${job.name}`,
          `The job ${job.name} has not succeeded since it was last due.`,
          this.metric('JobOverdue', { dimensionsMap: overdueDimensions(job), period: WATCH_INTERVAL }),
          keepLastState,
        ),
      ),
    ];
    if (props.hasWebhooks) {
      alarms.push(this.#alarm('WebhookFailed', 'A webhook was not notified.', this.metric('WebhooksFailed')));
    }
    if (jobs.length > 0) this.#watch();

    const graph = (title: string, ...names: MetricName[]): cloudwatch.IWidget =>
      new cloudwatch.GraphWidget({
        title,
        width: 12,
        left: names.map((name) => this.metric(name, { period: Duration.hours(1) })),
        view: cloudwatch.GraphWidgetView.TIME_SERIES,
      });
    new cloudwatch.Dashboard(this, 'Dashboard', {
      defaultInterval: Duration.days(14),
      widgets: [
        [new cloudwatch.AlarmStatusWidget({ title: props.deployment, alarms, width: 24 })],
        [graph('Runs', 'RunsSucceeded', 'RunsFailed'), graph('Longest run, in seconds', 'RunSeconds')],
        [graph('Rows written', 'RowsWritten'), graph('Archive lag, in seconds', 'ArchiveLagSeconds')],
      ],
    });
  }

  metric(metricName: MetricName, options: cloudwatch.MetricOptions = {}): cloudwatch.Metric {
    return new cloudwatch.Metric({
      namespace: NAMESPACE,
      metricName,
      statistic: STATISTICS[metricName],
      ...options,
      dimensionsMap: { Deployment: this.#props.deployment, ...options.dimensionsMap },
    });
  }

  #alarm(
    name: string,
    meaning: string,
    metric: cloudwatch.Metric,
    treatMissingData = cloudwatch.TreatMissingData.NOT_BREACHING,
  ): cloudwatch.Alarm {
    const alarm = metric.createAlarm(this, name, {
      alarmDescription: `${this.#props.deployment}: ${meaning} See ${name.split('-')[0]} in annals' docs/runbooks.md.`,
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData,
    });
    alarm.addAlarmAction(new actions.SnsAction(this.#props.topic));
    return alarm;
  }

  /** A function decides whether a job is overdue: an alarm looks back a week at most, and cannot follow a schedule. */
  #watch(): void {
    const { deployment, deadLetters, jobs } = this.#props;
    const watch = createFunction(this, 'Watch', {
      description: 'annals: reports jobs that are overdue',
      code: codeOf(this, 'watch'),
      timeout: Duration.minutes(1),
      environment: { ANNALS_DEPLOYMENT: deployment },
      onFailure: new destinations.SqsDestination(deadLetters),
    });
    allow(watch, ['cloudwatch:GetMetricStatistics'], '*');
    acknowledge(this, { IAM5: 'Reading metrics has no resource-level permissions.' });
    for (const { name, schedule, timezone, timeoutSeconds } of jobs) {
      const event = events.RuleTargetInput.fromObject({ name, schedule, timezone, timeoutSeconds });
      new events.Rule(this, `Watch-${name}`, {
        schedule: events.Schedule.rate(WATCH_INTERVAL),
        targets: [new targets.LambdaFunction(watch, { event })],
      });
    }
  }
}
