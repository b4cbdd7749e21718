import {
  Duration,
  aws_iam as iam,
  type aws_lambda as lambda,
  Stack,
  aws_scheduler as scheduler,
  type aws_sqs as sqs,
  TimeZone,
  aws_scheduler_targets as targets,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { RunPayload } from '../aws/payloads.js';
import type { ScheduledJob } from '../aws/schedule.js';
import { acknowledge } from './acknowledge.js';

/** One schedule for each job. */
export class Schedules extends Construct {
  constructor(scope: Construct, jobs: readonly ScheduledJob[], run: lambda.IFunction, deadLetterQueue: sqs.IQueue) {
    super(scope, 'Schedules');
    if (jobs.length === 0) return;
    const role = new iam.Role(this, 'Role', {
      assumedBy: new iam.ServicePrincipal('scheduler.amazonaws.com', {
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    });
    acknowledge(role, { IAM5: "CDK's invoke grant covers the run function's versions." });

    for (const job of jobs) {
      // The scheduled time is the same in every delivery of one firing, so it makes the run's key.
      const payload: RunPayload = { job: job.name, scheduledTime: scheduler.ContextAttribute.scheduledTime };
      const schedule = new scheduler.Schedule(this, `Job-${job.name}`, {
        description: `annals: ${job.name}`,
        schedule: scheduler.ScheduleExpression.expression(job.schedule, TimeZone.of(job.timezone)),
        enabled: job.enabled,
        target: new targets.LambdaInvoke(run, {
          role,
          input: scheduler.ScheduleTargetInput.fromObject(payload),
          deadLetterQueue,
          maxEventAge: Duration.hours(6),
        }),
      });
      // A rate fires as soon as it is created, and the role's ARN exists before its policy does.
      schedule.node.addDependency(role);
    }
  }
}
